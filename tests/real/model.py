"""A scripted stand-in for four model APIs, which the real agents accept.

    model.py SCRIPT.json LOG.jsonl

It listens on loopback and prints its port. The request's path chooses the API.

The script has "worker" and "verifier", each a list of steps. Every request that offers
tools takes its role's next step, and the last step repeats. A judge's prompt gets "answers",
changed by each [sign, changes] in "judge" whose sign is in the prompt; a change may also be a
"delay". A System One classifier gets the same. A step may combine:

    "thinking", "text"       what the model says; {} is an empty reply
    "shell": "cmd"           a call to the agent's shell tool; {time} becomes a timestamp
                             and {on-old-code} the path of that script in the request
    "verdict": {...}         an answer in JSON, through the agent's tool for that if it has one
    "write": [path, text]    a call to its tool for writing files
    "read": "job.md"         a call to its tool for reading, on the start of the file of that
                             name that the request gives last
    "tool": [name, {...}]    a call to a tool by name
    "status": 401            a failure instead, with "retry_after" if wanted
    "headers": {name: value} further headers of that failure
    "delay": 5               seconds of silence before the reply
    "until": "sign"          the step repeats until the request holds this text

The log has a line for each call: its role, body and key, and the tokens that it was billed.
"preflight" is the one step that answers the test call to a verifier.
With "no_model", calls to that model get a 404.
"""

import itertools
import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

IDS = itertools.count(1)
OUTPUT_TOKENS = 20
# status: (Anthropic type, OpenAI code, Gemini status, message)
ERRORS = {
    400: ("invalid_request_error", "context_length_exceeded", "INVALID_ARGUMENT",
          "prompt is too long: 2000000 tokens > 200000 maximum"),
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED", "invalid x-api-key"),
    404: ("not_found_error", "model_not_found", "NOT_FOUND", "No such model"),
    429: ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED", "Rate limit reached"),
    500: ("api_error", "server_error", "INTERNAL", "Internal server error"),
    529: ("overloaded_error", "server_is_overloaded", "UNAVAILABLE", "Overloaded"),
}


def offered_tools(body):
    """Map each offered tool's name to its parameter names."""
    found = {}

    def add(tools):
        for tool in tools or []:
            tool = tool.get("function", tool)
            add(tool.get("functionDeclarations") or tool.get("tools"))
            schema = (tool.get("input_schema") or tool.get("parameters")
                      or tool.get("parametersJsonSchema") or {})
            if "name" in tool:
                found[tool["name"]] = list(schema.get("properties", {}))

    add(body.get("tools"))
    for item in body.get("input") or []:  # Codex can also declare tools as an input item
        if isinstance(item, dict):
            add(item.get("tools"))
    return found


def filled_in(step, request, tools):
    """Return the step with the parts that depend on the request."""
    if "verdict" in step:
        if "StructuredOutput" in tools:
            return {**step, "tool": ["StructuredOutput", step["verdict"]]}
        return {**step, "text": json.dumps(step["verdict"])}
    if "read" in step:
        path = re.findall(r"/[\w./-]+/" + re.escape(step["read"]), request)[-1]
        name = next((n for n in ("Read", "read", "read_file") if n in tools), None)
        if not name:
            return {**step, "shell": f"head {path}"}
        key = next((k for k in ("filePath", "path") if k in tools[name]), "file_path")
        window = {"limit": 10} if "limit" in tools[name] else {}
        return {**step, "tool": [name, {key: path, **window}]}
    script = re.search(r"/[\w./-]+/on-old-code", request)
    if script and "shell" in step:
        return {**step, "shell": step["shell"].replace("{on-old-code}", script[0])}
    return step


def tool_call(step, tools):
    """Return (name, arguments) or None. String arguments mean a free-form tool."""
    if "tool" in step:
        return tuple(step["tool"])
    code_mode = "exec" in tools and "exec_command" not in tools
    if "shell" in step:
        cmd = step["shell"].replace("{time}", str(1_800_000_000 + next(IDS)))
        if code_mode:
            return "exec", f"text(await tools.exec_command({json.dumps({'cmd': cmd})}))"
        if "exec_command" in tools:
            return "exec_command", {"cmd": cmd}
        names = ("Bash", "bash", "run_shell_command", "shell_command", "shell")
        name = next((n for n in names if n in tools), "Bash")
        extra = {"description": "Run a command"} if "description" in tools.get(name, []) else {}
        return name, {"command": cmd, **extra}
    if "write" in step:
        path, content = step["write"]
        added = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
        if code_mode:
            return "exec", f"text(await tools.apply_patch({json.dumps(patch)}))"
        if "apply_patch" in tools:
            params = tools["apply_patch"]
            return "apply_patch", {params[0]: patch} if params else patch
        if "exec_command" in tools:
            return "exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}EOF"}
        name = next((n for n in ("Write", "write", "write_file") if n in tools), "Write")
        key = next((k for k in ("filePath", "path") if k in tools.get(name, [])), "file_path")
        return name, {key: path, "content": content}
    return None


def anthropic(step, call, model, n):
    usage = {"input_tokens": step.get("input_tokens", 100), "output_tokens": 1,
             "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
    yield {"type": "message_start", "message": {
        "id": f"msg_{n}", "type": "message", "role": "assistant", "model": model,
        "content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}}
    blocks = []
    if "thinking" in step:
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""},
                       [{"type": "thinking_delta", "thinking": step["thinking"]},
                        {"type": "signature_delta", "signature": "c2ln"}]))
    if "text" in step:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": step["text"]}]))
    if call:
        blocks.append(({"type": "tool_use", "id": f"toolu_{n}", "name": call[0], "input": {}},
                       [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}]))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "usage": {"output_tokens": OUTPUT_TOKENS},
           "delta": {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}}
    yield {"type": "message_stop"}


def responses(step, call, model, n):
    items = []
    if "thinking" in step:
        items.append({"type": "reasoning", "id": f"rs_{n}",
                      "summary": [{"type": "summary_text", "text": step["thinking"]}]})
    if "text" in step:
        items.append({"type": "message", "id": f"msg_{n}", "role": "assistant",
                      "content": [{"type": "output_text", "text": step["text"], "annotations": []}]})
    if call:
        item = {"id": f"fc_{n}", "call_id": f"call_{n}", "name": call[0]}
        if isinstance(call[1], str):
            items.append({**item, "type": "custom_tool_call", "input": call[1]})
        else:
            items.append({**item, "type": "function_call", "arguments": json.dumps(call[1])})
    yield {"type": "response.created", "response": {"id": f"resp_{n}", "model": model}}
    for index, item in enumerate(items):
        is_text = item["type"] == "message"
        yield {"type": "response.output_item.added", "output_index": index,
               "item": {**item, "content": []} if is_text else item}
        if is_text:
            yield {"type": "response.output_text.delta", "output_index": index,
                   "content_index": 0, "item_id": item["id"], "delta": step["text"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    tokens = step.get("input_tokens", 100)
    yield {"type": "response.completed", "response": {
        "id": f"resp_{n}", "status": "completed", "output": items,
        "usage": {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS,
                  "total_tokens": tokens + OUTPUT_TOKENS}}}


def chat(step, call, model, n):
    def chunk(delta, finish=None):
        return {"id": f"chatcmpl-{n}", "object": "chat.completion.chunk", "created": 1, "model": model,
                "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant"})
    if "thinking" in step:
        yield chunk({"reasoning_content": step["thinking"]})
    if "text" in step:
        yield chunk({"content": step["text"]})
    if call:
        yield chunk({"tool_calls": [{"index": 0, "id": f"call_{n}", "type": "function",
                                     "function": {"name": call[0], "arguments": json.dumps(call[1])}}]})
    tokens = step.get("input_tokens", 100)
    yield {**chunk({}, "tool_calls" if call else "stop"), "usage": {
        "prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": tokens + OUTPUT_TOKENS}}
    yield "[DONE]"


def gemini(step, call, model, n):
    parts = []
    if "thinking" in step:
        parts.append({"text": step["thinking"], "thought": True})
    if "text" in step:
        parts.append({"text": step["text"]})
    if call:
        parts.append({"functionCall": {"name": call[0], "args": call[1]}})
    tokens = step.get("input_tokens", 100)
    yield {"candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": parts}}],
           "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": OUTPUT_TOKENS,
                             "totalTokenCount": tokens + OUTPUT_TOKENS}}


def whole_reply(api, text, model):
    if api is anthropic:
        return {"model": model, "stop_reason": "end_turn", "content": [{"type": "text", "text": text}],
                "usage": {"input_tokens": 100, "output_tokens": OUTPUT_TOKENS}}
    return {"model": model, "choices": [{"finish_reason": "stop", "message": {"content": text}}],
            "usage": {"prompt_tokens": 100, "completion_tokens": OUTPUT_TOKENS}}


ROUTES = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat,
          ":streamGenerateContent": gemini, ":generateContent": gemini}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, payload, content_type="application/json", retry_after=None, headers=None):
        data = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        try:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(data)))
            if retry_after is not None:
                self.send_header("retry-after", str(retry_after))
            for name, value in (headers or {}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)
        except OSError:
            pass  # the CLI was interrupted

    def do_GET(self):
        # 426 makes Codex drop its WebSocket attempt at once and use HTTP.
        self.reply(426 if "upgrade" in self.headers else 404, {"error": {"message": "not found"}})

    def do_HEAD(self):
        self.reply(200, "")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        path = self.path.split("?")[0]
        api = next((f for suffix, f in ROUTES.items() if path.endswith(suffix)), None)
        if path.endswith(("count_tokens", ":countTokens")):
            return self.reply(200, {"input_tokens": 100, "totalTokens": 100})
        if path.endswith("/systemone"):
            answers = self.server.classify(body)
            return self.reply(200, {"model": body["model"], "usage": {"input_tokens": 7, "output_tokens": 1},
                                    "answers": {id: {"type": "noul", "noul": answers[id]} for id in body["questions"]}})
        if api is None:
            return self.do_GET()
        tools = offered_tools(body)
        key = " ".join(self.headers.get(name, "") for name in ("authorization", "x-api-key", "x-goog-api-key"))
        step = self.server.next_step(body, tools, key)
        time.sleep(step.get("delay", 0))
        if "status" in step:
            status = step["status"]
            kind, code, google, message = ERRORS[status]
            error = {"type": kind, "message": message}
            if api is gemini:
                if status == 404:
                    message = "models/mock is not found for API version v1beta"
                error = {"code": status, "status": google, "message": message}
            elif api is not anthropic:
                error["code"] = code
            return self.reply(status, {"type": "error", "error": error}, retry_after=step.get("retry_after"),
                              headers=step.get("headers"))
        if api in (anthropic, chat) and not body.get("stream"):
            return self.reply(200, whole_reply(api, step["text"], body["model"]))
        events = list(api(step, tool_call(step, tools), body.get("model", "mock"), next(IDS)))
        if path.endswith(":generateContent"):
            return self.reply(200, events[0])
        frames = []
        for event in events:
            name = f"event: {event['type']}\n" if api in (anthropic, responses) else ""
            frames.append(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
        self.reply(200, "".join(frames), "text/event-stream")


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, script, log):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.log, self.lock = script, log, threading.Lock()
        self.script.setdefault("verifier", [{"text": '{"pass": true, "findings": []}'}])

    def handle_error(self, *_):
        pass  # A stopped agent resets its connections.

    def judge(self, text):
        answers = dict(self.script["answers"])
        for sign, changes in self.script.get("judge", []):
            answers.update(changes if sign in text else {})
        return answers

    def record(self, role, body, key="", tokens=0):
        with self.lock, open(self.log, "a") as log:
            log.write(json.dumps({"role": role, "body": body, "key": key, "tokens": tokens}) + "\n")

    def classify(self, body):
        self.record("classifier", body)
        answers = self.judge(json.dumps(body))
        time.sleep(answers.get("delay", 0))
        return answers

    def next_step(self, body, tools, key):
        text = json.dumps(body)
        if body.get("model", "") == self.script.get("no_model"):
            role, step = "other", {"status": 404}
        elif "Answer each question with the probability" in text:
            answers = self.judge(text)
            role, step = "judge", {"delay": answers.pop("delay", 0), "text": json.dumps(answers)}
        elif "ended its turn before its job was done" in text:
            role, step = "writer", {"text": '{"instruction": "Write 42 to answer.txt."}'}
        elif "This is a test of the connection" in text:
            role, step = "preflight", self.script.get("preflight", {"text": "OK"})
        elif not tools:
            role, step = "other", {"text": "Summary."}
        else:
            role = "verifier" if "You are an independent verifier" in text else "worker"
            step = filled_in(self.take(self.script[role], text), text, tools)
        tokens = 0 if "status" in step else step.get("input_tokens", 100) + OUTPUT_TOKENS
        self.record(role, body, key, tokens)
        return step

    def take(self, steps, request):
        with self.lock:
            if "until" in steps[0] and steps[0]["until"] in request:
                steps.pop(0)
            return steps[0] if len(steps) == 1 or "until" in steps[0] else steps.pop(0)


if __name__ == "__main__":
    with open(sys.argv[1]) as script_file:
        server = Model(json.load(script_file), sys.argv[2])
    print(server.server_address[1], flush=True)
    server.serve_forever()
