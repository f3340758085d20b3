FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
ARG CARGO_PROFILE_RELEASE_OPT_LEVEL=3
# The dependencies get a layer of their own, so that a change to Foreman does not rebuild them.
COPY Cargo.toml Cargo.lock ./
RUN mkdir src benches && touch src/lib.rs benches/overhead.rs && echo 'fn main() {}' >src/main.rs \
    && cargo build --release --locked
COPY templates templates
COPY src src
RUN touch src/lib.rs src/main.rs && cargo build --release --locked

FROM node:24-bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential ca-certificates curl git git-lfs \
        pkg-config procps python-is-python3 python3-pip python3-venv ripgrep \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /bin/bash agent \
    && printf '[global]\nbreak-system-packages = true\nroot-user-action = ignore\n' >/etc/pip.conf \
    && ln -s foreman /usr/local/bin/foreman-post
COPY --from=build /src/target/release/foreman /usr/local/bin/foreman
ENV LANG=C.UTF-8
# No USER: Foreman is root so that the worker can be somebody else.
# No shell: it would drop the inputs whose names have a hyphen, and pass on no signal.
ENTRYPOINT ["/usr/local/bin/foreman"]
CMD ["action"]
