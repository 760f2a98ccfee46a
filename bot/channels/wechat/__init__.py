"""Personal WeChat: the owner's direct chat, over Tencent's iLink protocol. Experimental."""
