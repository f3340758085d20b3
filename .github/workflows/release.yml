# Pushing a tag such as v1.2.0 publishes the image and the static Linux binaries. It then tags a commit
# that pins both, as v1.2.0-pinned and as v1, so that no user's job compiles Rust.
name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: x86_64 }
          - { runner: ubuntu-24.04-arm, arch: aarch64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write # the image
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build, try and push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$ARCH"
          docker build --provenance=false --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$image" .
          test "$(docker run --rm "$image" --version)" = "foreman ${GITHUB_REF_NAME#v}"
          docker run --rm "$image" demo
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"
      - name: Build and try the static binary
        run: |
          target=$ARCH-unknown-linux-musl
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          rustup toolchain install 1.95 --profile minimal --target "$target"
          TARGET_CC=musl-gcc cargo +1.95 build --release --locked --target "$target"
          cp "target/$target/release/foreman" .
          file foreman | grep -E 'static(ally|-pie) linked'
          ./foreman demo
          tar -czf "foreman-$ARCH-linux.tar.gz" foreman LICENSE
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.arch }}
          path: foreman-*-linux.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # the release and the tags
      packages: write # the image's manifest
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Publish the image and the binaries, and pin them
        run: |
          name="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker manifest create "$name:$GITHUB_REF_NAME" "$name:$GITHUB_REF_NAME"-{x86_64,aarch64}
          digest=$(docker manifest push "$name:$GITHUB_REF_NAME" | tail -n 1)
          # A runner pulls an action's image without logging in, so only a public one is pinned.
          docker logout ghcr.io
          docker pull --quiet "$name@$digest"

          (cd dist && sha256sum ./*.tar.gz >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file CHANGELOG.md

          bash .ci/pin "docker://$name@$digest" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" dist
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Pin the image and the binaries of $GITHUB_REF_NAME" action.yml host/release.json
          # Workflows have used v1 since 0.1.0.
          major=${GITHUB_REF_NAME%%.*}
          gh auth setup-git
          git push origin "HEAD:refs/tags/$GITHUB_REF_NAME-pinned" "+HEAD:refs/tags/${major/#v0/v1}"
