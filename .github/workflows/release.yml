# Pushing a tag such as v0.1.0 publishes the image and the Linux binaries, and moves `v1` to a
# commit whose action.yml names that image, so that no user's job compiles Rust.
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
    timeout-minutes: 40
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
          docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$image" .
          test "$(docker run --rm "$image" --version)" = "foreman ${GITHUB_REF_NAME#v}"
          docker run --rm "$image" demo
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"
          docker cp "$(docker create "$image"):/usr/local/bin/foreman" .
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
      contents: write # the release and the v1 tag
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
      - name: Publish the image and the binaries, and move v1
        run: |
          name="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker manifest create "$name:$GITHUB_REF_NAME" "$name:$GITHUB_REF_NAME"-{x86_64,aarch64}
          digest=$(docker manifest push "$name:$GITHUB_REF_NAME" | tail -n 1)
          # A runner pulls an action's image without logging in, so v1 moves only to a public one.
          docker logout ghcr.io
          docker pull --quiet "$name@$digest"

          (cd dist && sha256sum ./*.tar.gz >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file CHANGELOG.md

          sed -i "s|image: Dockerfile|image: docker://$name@$digest|" action.yml
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Use the image of $GITHUB_REF_NAME" action.yml
          gh auth setup-git
          git push --force origin HEAD:refs/tags/v1
