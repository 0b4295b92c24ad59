FROM node:20.20.2-bookworm AS build
WORKDIR /app
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:20.20.2-bookworm-slim
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/sparktail.js /usr/local/bin/sparktail && install -d -o node -g node /data
# Checkpoints, dead letters and the SQLite store go to the working folder.
WORKDIR /data
USER node
ENTRYPOINT ["sparktail"]
