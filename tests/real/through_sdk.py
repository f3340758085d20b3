"""Sends the call whose body is on stdin through its vendor's SDK.

through_sdk.py JUDGE BASE_URL
"""

import json
import sys

import anthropic
import openai
import typesafe_sdk

judge, url = sys.argv[1:]
body = json.load(sys.stdin)
options = {"api_key": "dummy-key-1", "base_url": url}
if judge == "anthropic":
    anthropic.Anthropic(**options).messages.create(**body)
elif judge == "openai":
    openai.OpenAI(**options).chat.completions.create(**body)
elif judge == "openai-decisions":
    openai.OpenAI(**options).decisions.create(**body)
else:
    body["questions"] = {
        name: typesafe_sdk.Noul(instructions=question["instructions"]) for name, question in body["questions"].items()
    }
    typesafe_sdk.TypeSafeClient(**options).system_one(**body)
