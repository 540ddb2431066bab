# Written by `storytrace macro`. The app has no function of its own: Forge passes every call on to the bot.
app:
  id: "@APP_ID@"
  runtime:
    name: nodejs22.x
modules:
  macro:
    - key: storytrace
      title: Ask Storytrace
      description: Answers questions with quotes from the pages that the reader may view.
      resource: front
      resolver:
        endpoint: questions
  trigger:
    # Left to the bot's own polling: "trashed" and "deleted", which would need a write scope,
    # and a live doc's "initialized" and "published", which Atlassian's validator does not know.
    - key: page-events
      endpoint: events
      events:
        - avi:confluence:created:page
        - avi:confluence:updated:page
        - avi:confluence:started:page
        - avi:confluence:snapshotted:page
        - avi:confluence:moved:page
        - avi:confluence:copied:page
        - avi:confluence:archived:page
        - avi:confluence:unarchived:page
        - avi:confluence:restored:page
        - avi:confluence:permissions_updated:page
  endpoint:
    - key: questions
      remote: bot
      auth:
        appUserToken:
          enabled: true
    - key: events
      remote: bot
      route:
        path: /forge/events
resources:
  - key: front
    path: static
remotes:
  - key: bot
    baseUrl: "@BASE_URL@"
    operations:
      - compute
      - storage
    storage:
      inScopeEUD: true
permissions:
  scopes:
    - read:app-user-token
    - read:confluence-content.summary
    - read:page:confluence
    - read:attachment:confluence
