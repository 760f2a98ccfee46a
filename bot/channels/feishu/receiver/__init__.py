"""The receiver: the process in which lark-oapi holds Feishu's long connection.

The SDK blocks its event loop while it connects, with no timeout, and is small only if part of it is left
unloaded (see `sdk.py`). So it runs apart, started by `bot.channels.feishu.connection`. The two exchange one
JSON object per line, on the receiver's standard input and output:

    to the receiver    connect   app_id, app_secret, domain, timing    open one connection
                       ack       id, answer                            a null answer has Feishu send it again
    from the receiver  ready                                           the SDK is imported
                       up                                              connected
                       alive                                           a ping was answered
                       event     id, event                             waits for its `ack`
                       down      why                                   it ended; another `connect` may follow
                       crashed   error                                 the process is about to exit

The receiver exits as soon as its standard input closes, so it never outlives the service.
"""
