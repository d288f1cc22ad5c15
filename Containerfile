# Any image with Node.js 20.20 or later, npm and a shell will do.
ARG BASE=docker.io/library/node:20-bookworm-slim

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${BASE}
# Sources need git, and signed units need ssh-keygen. A base without apt must bring them itself.
RUN if command -v apt-get >/dev/null; then \
      apt-get update && \
      apt-get install -y --no-install-recommends ca-certificates git openssh-client && \
      rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY dashboard /app/dashboard
USER 1000:1000
ENTRYPOINT ["node", "/app/dist/main.js"]
