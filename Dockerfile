# One image for the server, the sidecars and the commands. Any base with Node 20.19 or later, npm and a shell will do.
ARG BASE_IMAGE=docker.io/library/node:24-slim

# Nothing is compiled to machine code, so this stage runs natively and serves every target platform.
FROM --platform=$BUILDPLATFORM ${BASE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
# For a registry mirror, both optional: --secret id=npmrc,src=FILE --secret id=cafile,src=FILE
RUN --mount=type=secret,id=npmrc --mount=type=secret,id=cafile \
    export npm_config_userconfig=/run/secrets/npmrc \
    && if [ -s /run/secrets/cafile ]; then export npm_config_cafile=/run/secrets/cafile; fi \
    && mkdir -p /staged/app /staged/bin \
    && cp package.json package-lock.json /staged/app/ \
    && npm ci --ignore-scripts --no-audit --no-fund \
    && npm ci --ignore-scripts --no-audit --no-fund --prefer-offline --omit=dev --prefix /staged/app
COPY . .
RUN npm run build \
    && cp -R dist docs LICENSE /staged/app/ \
    && ln -s /app/dist/cli/main.js /staged/bin/nearhop \
    && chmod -R a+rX,go-w /staged

# No RUN here, so building for another platform needs no emulator.
FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="nearhop" \
      org.opencontainers.image.description="Makes a Kubernetes Service's topology apply to ingress traffic" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /staged/app/ /app/
# The filter's startup probe runs `nearhop` by name.
COPY --from=build /staged/bin/ /usr/local/bin/
ENV NODE_ENV=production
WORKDIR /app
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# These processes mostly hold a cache. Reading a large cluster would grow V8's young generation, on Node 24 by over
# 100 MB, and let the old one reach four times its live size before it is collected.
ENTRYPOINT ["node", "--max-semi-space-size=4", "--heap-growing-percent=50", "/app/dist/cli/main.js"]
CMD ["--help"]
