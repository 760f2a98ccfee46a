"""The words of both languages, by what they mean. To teach a new word, add it to a row.

A key is one kind or several, and a word may stand in several rows. Words are separated by `|`, and are
written in lower case and simplified characters. Words of time are in `times.py`.

Most kinds are named after their commonest English word. These are not:

    weak         a verb that often means something else, such as 发 or "set"
    near         only nearly what was meant, such as a homophone, so the person is asked first
    planned      understood, but no `Intent` may act on a sentence that holds it
    le           a particle that marks a finished action or a change: 了
    order        it makes a sentence an order: 把, 吧, "for now"
    tag          it ends a request with a question: 好吗, "ok?"
    aside        it is known, but no request accounts for it
    noted        it acknowledges an alert, or else is only polite
    retract      it takes back what came before it
    earlier_on   it points to what has just happened

`tokens.py` adds `job`, `skill`, `time`, `count`, `pattern`, `mention`, `task_id`, `alert_id`, `emoji` and
`unknown`, with `piece` for a part of a job's name and `rest` for the unread end of a long message.
"""

_CHANGES = {
    "pause": "暂停|停|停掉|停止|停用|停下|停下来|停一停|停停|关掉|关闭|关上|挂起|禁用|搁置|冻结|歇|歇歇"
    "|缓一缓|暂缓|停跑|停发|下线|pause|stop|suspend|disable|halt|freeze|on hold|hold off|hold off on"
    "|turn off|switch off|shut off|shut down|deactivate|on pause|on ice|a break|a rest|缓缓|放一下|停了它"
    "|停工|关停|停摆|offline|take a break|knock off|needs to be paused|should be paused|to sleep|休眠",
    "pause weak": "关|休息|放一放|hold|park|shelve",
    "pause near": "暂定",
    "resume": "恢复|启用|开启|重新开启|重新启用|重新打开|开回来|开起来|开开|解冻|取消暂停|解除暂停|结束暂停"
    "|接着跑|继续跑|继续发|继续运行|继续执行|恢复运行|恢复执行|恢复调度|resume|unpause|un-pause|enable"
    "|reenable|re-enable|reactivate|unfreeze|back on|turn on|switch on|off hold|off pause|on its schedule"
    "|on schedule again|back on schedule|unsuspend|bring back|running again|can run again|可以跑了|可以发了"
    "|可以开了|复工|重开|放开|恢复原样|online|back online|start up again|pick back up"
    "|restart the schedule|别停着|不要停着|别再停着",
    "resume weak": "开|继续|打开|continue|activate|恢复正常",
    "usual": "照常|照旧|照样|正常跑|as usual|as normal|keep running|keep it running|照常发|照常跑|照常运行"
    "|照常执行",
    "run": "运行|执行|跑|触发|启动|跑起来|跑跑|走一个|走起|走一遍|来一遍|来一次|来一发|跑一把|开跑|run"
    "|execute|trigger|kick off|launch|fire off|fire up|来一把|来一轮|来一回|走一把|走一波|跑一波|来一波"
    "|拉起|拉起来|spin up|set off|a run|a spin",
    "run weak": "发|发出来|发送|发出去|生成|做|出|开始|推送|start|fire|send|send out|go out|kick|generate"
    "|do a|running|同步|来一份|来个|搞|弄|take a|do the|打一份|整|来一趟|走一趟|过一遍|give it a go|produce"
    "|push out",
    "run again": "重跑|重新跑|重新运行|重新执行|重发|重新发|rerun|re-run|resend|重启|restart",
    "retry": "重试|再试|再试试|重新试|重来|重做|retry|re-try|try again|try it again|try that again|redo"
    "|another go|another try|another shot|重新处理|再处理|reprocess|reattempt|re-attempt|have another go at",
    "approve": "通过|批准|审核通过|审批通过|放行|approve|sign off on",
    "reject": "驳回|否决|打回|拒绝|reject|turn down",
    "retry weak attempt": "try",
    "retry redo": "redo|重做|reprocess|重新处理",
    "backfill": "补跑|补|补上|补发|补做|补数|回补|补一补|补齐|backfill|back-fill|back fill"
    "|catch up|catch up on",
    "trial": "试跑|试运行|试着跑|test run|test-run|trial run|trial|try out",
    "trial near": "dry run",
    "trial weak": "试|试试",
    "avoid": "避开|避过|躲开|绕开|avoid|should avoid|stay out of|keep clear of",
    "jitter": "随机|随机延迟|随机推迟|随机延后|随机错开|错开|抖动|jitter|random delay"
    "|randomly delay|at random|randomly|stagger",
    "skip": "跳过|略过|跳掉|跳|免了|skip|skipping|leave out|sit out|pass on|跳一次|空一次|轮空|omit"
    "|forget about|a miss|就算了|就免了|歇一次|放一次假|bypass|空过|空掉|让过|越过",
    "edit": "改到|改成|改为|改在|修改|更改|调整|调到|调成|调为|调整到|调整为|挪到|换成|换到|换为|设为|设成"
    "|设置为|设置成|设到|定在|定到|移到|变成|放到|改回|改用|change|move|reschedule|update|edit|shift|adjust"
    "|instead|改一下到|定为|定成|调至|改至|挪至|更新为|变更为|变更|修改为|修改成|bump|retime|should run"
    "|needs to run|should go out|should be|降到|降为|降低到|提高到|减到|频率提到|频率加到|增加到|升到",
    "edit weak": "改|调|挪|换|set|switch|make|放|搁",
    "edit earlier": "提前|提前到|提早|提早到|往前挪|往前调|earlier|bring forward|move up|调早|调早一点|早点"
    "|早一些|提前一点",
    "edit later": "推迟|推迟到|延后|延后到|延迟|延迟到|推后|推到|延到|往后挪|往后推|往后调|push|push back"
    "|postpone|delay|later|调晚|调晚一点|晚一些|推迟一点",
    "edit earlier weak": "早",
    "edit later weak": "晚",
    "remove": "删除|删掉|删|移除|去掉|干掉|清除|删除掉|不要了|不需要了|remove|delete|get rid of|drop|trash"
    "|erase|scrap|nuke|ditch|删去|清掉|撤掉|废掉|不用了|拿掉|get rid|wipe|destroy|retire|没用了",
    "cancel": "取消|取消掉|cancel|call off|解除|lift",
    "cancel current": "终止|中止|中断|杀掉|杀|掐掉|掐|强制停止|强行停止|强制结束|abort|kill|terminate"
    "|interrupt",
    "ignore": "忽略|忽略掉|不管了|别管了|不用管|ignore|set aside|give up on",
    "ack": "确认|认领|我来处理|我在处理|我来看|我在看|在处理了|已处理|处理好了|ack|acknowledge|acknowledged"
    "|on it|i'm on it|looking into it|i'm looking into it|i'll handle it|i'll take it|标成已确认|标为已确认"
    "|标记为已确认|标记已读|标为已读|确认掉|消警|我接了|我来跟|我来盯|我跟进|mark as seen|mark as read"
    "|mark as acknowledged|i've got this|i got this|i'm handling it|已阅|已读|阅了|已知晓|知悉|晓得啦",
    "ack noted": "知道了|我知道了|收到|了解|晓得了|明白|明白了|看到了|已知悉|got it|noted|i know|roger"
    "|seen it|understood",
    "normal": "是正常的|这是正常的|那是正常的|这很正常|属于正常|算正常|标记为正常|标为正常"
    "|是误报|这是误报|误报"
    "|that's normal|that is normal|that was normal|this is normal|it's normal|is normal|was normal"
    "|that's expected|is expected|was expected|false alarm|is a false alarm|was a false alarm",
    "mute": "静音|屏蔽|免打扰|安静|闭嘴|消停|静默|消音|mute|silence|quiet|shut up|hush|suppress|别吵|别烦我"
    "|勿扰|muting|shush|pipe down|禁言|噤声|别嚷|别叫了|别响|静一静|静一下|gag|muzzle|quiet down"
    "|keep it down|do not disturb",
    "mute weak": "shut",
    "unmute": "取消静音|解除静音|取消屏蔽|解除屏蔽|关闭静音|取消免打扰|unmute|un-mute|unsilence",
    "snooze": "稍后|稍后提醒|再提醒|再提醒我|再叫我|snooze|remind me again|ask me again|remind me later"
    "|再弹|再响|再来提醒|再喊我|再催我",
    "undo": "撤销|撤回|还原|改回去|改回来|回滚|找回|找回来|undo|revert|roll back|take that back"
    "|change it back|put it back|undelete|restore|恢复回来|撤销回来|改回原来的|改回原样|恢复原来的|撤了刚才"
    "|反悔",
    "rename": "改名|改名为|改名成|改名叫|重命名|重命名为|重命名成|更名为|改叫|名字改成|名字改为|名称改为"
    "|名称改成|名字换成|改个名叫|改个名字叫|改个名字|改个名|rename|change the name of|任务名改成|任务名改为"
    "|名改成|名改为|名字改叫|换个名字|换个名字叫|换个名|换个名叫|改称|更名|更名成|名称换成|should be called"
    "|be renamed|retitle|起个名字|起个名|重新起个名字|重新起个名|取个名字|取个名|起名|取名|重新命名|命名为",
    "rename weak": "call",
    "add": "添加|新增|新建|创建|加|建|设置|设|定|安排|add|create|set up|new|schedule",
    "allow": "允许|授权|加为|提升为|allow|authorize|grant|promote",
    "remind": "提醒|闹钟|remind|reminding|reminder|reminders",
    "remind near": "提省",  # 省 has two readings, and `spelling.sound` knows the other
    "remind me": "叫我|喊我|叫醒我|通知我|催我|叫一下我|喊一下我|叫下我|ping me|nudge me|give me a nudge"
    "|wake me|wake me up|give me a ping|give me a heads up|buzz me|poke me|notify me|alert me"
    "|don't let me forget|提示我|告诉我一声|叫我一声|cue me|tell me to|message me|text me|let me know"
    "|get a reminder|have a reminder|send me a reminder|give me a reminder|shoot me a reminder|戳我|敲我"
    "|滴我|跟我说一声|和我说一声|吱一声|give me a shout|@我|艾特我|at我|找我一下|呼我|拍我",
    "remind everyone": "通知大家|告诉大家|叫大家|喊大家|通知所有人|催大家|通知一下大家|跟大家说"
    "|tell everyone|tell the team|ping everyone|ping the team|notify everyone|notify the team"
    "|tell the group|在群里说一声|群里说一声|在群里说|在群里发|在群里喊一声|在群里喊|跟大家说一声|给大家发"
    "|post in the group|post to the group|announce|let everyone know|let the team know|跟大伙说|跟大伙儿说"
    "|和大家说|告诉大伙|通知大伙|喊大伙|叫大伙|给大家说|跟大家讲",
    # `finish_by.py` reads these. Where it does not, they keep any other change from being made.
    "planned finish_by": "前完成|之前完成|以前完成|前跑完|之前跑完|以前跑完|前做完|之前做完"
    "|前要完成|前必须完成|前必须跑完|finish by|done by|finish before|must finish by|must be done by"
    "|has to finish by|finishes by|is done by",
    # `times.py` reads 有新文件时 as a schedule. Alone, these must not be taken for another verb.
    "planned": "有新文件|有新文件时|on new files|new files",
}
_TOPICS = {
    "look": "看|看看|查|查看|查查|查询|瞅|瞅瞅|瞧瞧|翻|显示|展示|告诉我|说说|给我看|发我|发给我|调出|看一眼"
    "|show|see|view|display|check|check on|look|look at|tell me|give me|gimme|pull up|get me|let me see"
    "|检查|拉|拉出来|调出来|来份|来一份|瞄|瞄一眼|扫一眼|翻翻|贴|贴出来|发来|pull|fetch|bring up|peek at"
    "|找出|找出来|找找|找一下|搜|筛|筛出|盘一下|盘点|find|get a list of",
    "list": "列表|列出|列出来|列|清单|list|scheduled|coming up|定了|设了|安排了|what's on|lined up|挂了几个"
    "|挂了哪些|挂了多少|挂着|排了|配了|建了",
    "which": "哪些|哪个|哪几个|几个|多少|多少个|什么|啥|which|what|what's|whats|how many|any|anything|给谁"
    "|谁的",
    "why": "为什么|为啥|为何|咋|怎么回事|咋回事|什么情况|啥情况|怎么了|咋了|原因|诊断|排查|什么问题|啥问题"
    "|why|how come|wrong|what happened to|what happened with|what's up with|whats up with|diagnose|reason"
    "|干嘛|干啥|凭什么|what gives|what's the matter|what's going on with|慢|slow|点解|为毛|为嘛|咋整的"
    "|怎么搞的|咋搞的|啥毛病|什么毛病|what caused|what's causing|what made|what broke in|what killed",
    "how": "怎么|如何|怎样|how|how do i|how can i|how to|how do you",
    "state": "怎么样|咋样|状态|情况|还好|正常|健康|活着|在线|顺利|没问题|status|state|doing|going|healthy"
    "|health|alive|working|alright|all right|how's|hows|all good|fine|稳定|稳|好着|顺不顺|okay so far"
    "|responding|go well|how are things|how is it going|忙不忙|忙|busy|go ok|go okay|went ok|go alright"
    "|you up|you there|you awake|you alive|you ok|still up|ok so far|holding up|behaving|还行|妥不妥",
    "failed": "失败|挂|挂掉|出错|报错|错误|异常|崩|出问题|有问题|没成功|超时|fail|failed|fails|failing"
    "|failure|failures|broke|broken|error|errors|errored|crash|crashed|die|died|down|problems|issues"
    "|trouble|跑挂|跑崩|没跑成|不行了|坏|炸|红|故障|问题|went wrong|blew up|problem|issue|unsuccessful"
    "|出岔子|岔子|翻车|掉链子|出毛病|毛病|出事|出幺蛾子|跪|歇菜|趴窝|出状况|没跑通|bombed|choked|fell over"
    "|fall over|hiccups|acting up|borked|flaky|go wrong",
    "failed missing": "卡住|卡|卡死|不动|没动静|没反应|没收到|没来|漏|stuck|hanging|hung|missing|missed|late",
    "ended": "跑完|完成|成功|完|结束|做完|跑好|结果|ran|finish|finished|done|succeed|succeeded|successful"
    "|successfully|complete|completed|go through|went|sent|result|results|fired|搞定|弄完|弄好|出来了|完事"
    "|完事儿|跑成|妥了",
    "progress": "进度|进展|到哪|到哪儿|到哪一步|还要多久|还得多久|还有多久|还剩|还差|还得等|还要等|百分之"
    "|处理了多少|跑了多少|progress|how far|far along|how much longer|eta|percent|left|remaining|almost"
    "|还要多长时间|还有多长时间|还需要多久|还需多久|how long left|nearly|快好了|快完了|快跑完|快结束"
    "|close to|much left|coming along|getting on|where is it at|how much is done|跑到第几|第几个|几成"
    "|多少了|剩多少|剩几个",
    "current": "正在|正在跑|正在运行|正在执行|在跑|在运行|在执行|还在|跑着|运行中|当前|current|currently"
    "|in progress|still running|that's running|that is running|现在这次|现在这个",
    "history": "记录|历史|运行记录|执行记录|几次|history|runs|past runs|几回|几遍|多少次|多少回"
    "|how many times|track record",
    "recent": "最近|上次|上一次|最后一次|近期|这几天|last|latest|recent|recently|lately|last time|previous",
    "logs": "日志|输出|打印|报错信息|错误信息|log|logs|output|print|printed|stdout|stderr|traceback"
    "|stack trace",
    "details": "详情|配置|详细|信息|参数|设置|details|detail|config|configuration|settings|info|schedule"
    "|describe|setup|咋设置|怎么设置的|怎么配的|咋配的|咋设的|怎么设的|怎么安排的|咋安排的|configured"
    "|definition|啥配置",
    "when": "几点|什么时候|啥时候|何时|多久|多长时间|哪天|周几|when|when's|what time|how often|how long|due",
    "paused": "停掉的|暂停的|停了的|停着|暂停中|停用的|关掉的|被暂停|被停|paused|stopped|disabled|suspended"
    "|muted|被关|关着|停的|开着|关着的|enabled|active",
    "digest": "汇总|总结|概况|摘要|简报|总览|整体|digest|summary|summarize|summarise|recap|overview"
    "|what happened|rundown|catch me up|what did i miss|should know|need to know|anything new|what's new"
    "|有什么事|有啥事|汇报|brief me|while i was asleep|while i slept|while i was away|while i was out"
    "|我睡觉的时候|我不在的时候|概括|归纳|小结|回顾|概览|战报|综述|tldr|tl;dr|sum up|roundup|round-up"
    "|the gist|highlights|fill me in|bring me up to speed|战况|战绩",
    "alerts": "告警|报警|警报|alert|alerts|alarm|alarms|incidents|报过什么警|报过警|报了警|报的警|预警"
    "|告过警|warnings",
    "notices": "通知|消息|吵|烦我|打扰|轰炸|刷屏|报|notifications|notification|notify|notifying|alerting"
    "|pinging|bugging|bug|paging|spamming|nagging|messages|noise",
    "skills": "技能|skill|skills",
    "help": "帮助|说明|使用说明|教程|怎么用|咋用|怎么玩|用法|命令|指令|功能|能做什么|能干什么|能干啥|能干嘛"
    "|会什么|会干啥|会做什么|会啥|能做啥|可以做什么|你是谁|干什么的|干嘛的|help|commands|usage"
    "|what can you do|how do i use|how does this work|manual|instructions|who are you|what do you do"
    "|what can i say|what can i ask|what can i do|教教我|教我|不会用|怎么操作|怎么使用|支持什么"
    "|能帮我做什么|能帮我干什么|how do you work|how does it work|how to use|what are you|examples|guide"
    "|指南|菜单|menu|能干些什么|能做些什么|会些什么|会干什么|有什么用|会干嘛|会做啥|能干点啥|例子|示例"
    "|举个例子|怎么说|咋说|新手|上手|会些啥|会点啥|能干些啥|get started|getting started|cheat sheet"
    "|会干点啥|会干些啥|会做些啥|会干点什么|能干点什么|能帮啥",
    "doctor": "体检|自检|健康检查|检查环境|检查配置|检查安装|doctor|health check|healthcheck|self check"
    "|self-check|checkup|diagnostics|检查一下配置|检查一下环境|检查下配置|检查下环境|check the setup"
    "|check the installation|check the install|check the config|check my setup|check the environment"
    "|检查部署|环境有没有问题",
    "plan": "估算|估计|预估|估|来得及|跑得完|要跑多久|plan|estimate|capacity|fit|take to finish|long will"
    "|long does|long would|how long will|how long does|how long would|要多久",
    "explain": "解释|什么意思|啥意思|explain|mean|means|表达式|expression|stand for|代表",
    "service": "服务|服务器|系统|调度|调度器|机器人|机器|一切|service|server|system|scheduler|bot|cronbeat"
    "|workers|worker|things|连接|飞书|企业微信|企微|数据库|connection|feishu|wecom",
    "whoami": "我是谁|我的权限|我的角色|who am i|my role|my id|什么权限|啥权限|什么角色|啥角色|什么身份"
    "|我是管理员|我有权限|my permissions|my rights|am i an admin|am i admin|my access|permissions do i have"
    "|role do i have|我的id|我的身份|我的账号",
    "jobs": "任务|定时任务|作业|job|jobs|task|tasks|cron|crons|定时|活儿|差事|计划任务|schedules|automations",
    "timing": "时间|频率|执行时间|运行时间|time|frequency|timing",
    "owner": "负责人|负责|owner|own",
    "author": "谁改的|谁加的|谁建的|谁停的|谁动的|谁设的|谁暂停的|谁改了|谁停了|谁动了|who changed"
    "|who added|who paused|who created|who set up|who made|who moved|who edited|who last changed"
    "|who last edited|who last touched|who touched|谁最后改|最后谁改",
    "admin": "管理员|admin|an admin|administrator",
    "items": "文件|条目|项|那几个|items|item|files|ones|page|section|row|column|第二页|那一页|附件"
    "|attachment|chart",
}
_GRAMMAR = {
    "not": "不|别|不要|不用|不必|无需|不需要|不能|不可以|不许|不准|不想|勿|甭|莫|禁止|不得|不该|不应该"
    "|没必要|用不着|no|not|don't|dont|do not|never|no need to|no more|shouldn't|mustn't|doesn't need to"
    "|must not|without|can't|cannot|不是|不会|不再|切勿|not to|wouldn't|nobody|no one",
    "didnt": "没|没有|未|还没|没能|didn't|didnt|hasn't|hasnt|isn't|isnt|wasn't|haven't|doesn't|won't"
    "|did not|has not|aren't",
    "doubt": "要不要|该不该|应不应该|需不需要|用不用|会不会|是否需要|是否要|是不是该|是不是要|是不是应该"
    "|是不是得|有必要|值得|考虑|在想|犹豫|纠结|也许|或许|可能|大概|不确定|不知道|你觉得|觉得呢|你说|会怎样"
    "|会怎么样|会怎么|影响|后果|再说|好还是|万一|合适|建议|打算|should i|should we|shall we|shall i"
    "|do i need|do we need|maybe|perhaps|might|wonder|wondering|not sure|thinking|think|considering|what if"
    "|what happens|what would|is it safe|is it ok|is it okay|would it|worth|whether|ought|probably"
    "|good idea|do you want|someday|do we|should you|would you say|any point|要么|合不合适|好不好呢"
    "|有没有必要|行得通|or not|觉得|确定要|需要我|要我|at some point|one of these days|on the fence"
    "|debating|torn|undecided|tempted|toying with|mulling|can't decide|拿不准|没想好|琢磨|寻思|还没决定"
    "|不急着|不着急|不敢|可不敢|急着|no rush to|no hurry to|scared to|afraid to|wouldn't dare",
    "if": "如果|要是|假如|假设|若|的话|除非|一旦|只要|等|等到|if|unless|in case|suppose|once it|whenever"
    "|as soon as|when it|when the|when that|when we|when you|when i",
    "someday": "改天|回头|过几天|过两天|迟早|晚点|待会|待会儿|等会|等会儿|等下|以后再|将来|later|eventually"
    "|at some point|soon",
    "hearsay": "说|听说|据说|说过|让我|问我|问|以为|提到|said|says|told|asked|heard|mentioned|wants"
    "|suggested|thought|apparently|thinks|认为|要求",
    "someone": "他|她|他们|她们|谁|有人|别人|老板|领导|同事|he|she|they|someone|somebody|who|anyone|boss"
    "|i'll|i will|we'll|i'm going to|我来|我去|我会|我自己|let me|你们|人家|大家|各位|我妈|我爸|老婆|老公"
    "|媳妇|孩子|客户说|经理|my mom|my mum|my dad|my wife|my husband|my boss|my manager",
    "past": "已经|已|过|曾经|刚|本来|原来|差点|来着|already|was|were|had|used to|ago|been|deleted|removed"
    "|changed|moved|skipped|resumed|cancelled|canceled|renamed|reminded|triggered|started|stopped|paused"
    "|changing|forgot|去年|前年|上回|上礼拜|last year|back then",
    "earlier_on": "刚才|刚刚|之前|上一步|just now|操作",
    "le": "了|啦|咯|喽",
    "question": "吗|么|嘛|?|是不是|有没有|是否|了没|了没有|呢|did|does|where|where's|请问|问下|问一下"
    "|出去没有|出来没有|过没有",
    "be": "是|有|会|被|is|are|has|will|am|it's|that's|keeps|there",
    "can": "能|可以|能不能|可不可以|能否|可否|方便|can i|could i|can we|could we|may i",
    "please": "请|麻烦|帮我|帮忙|帮|给我|替我|劳驾|辛苦|拜托|烦请|麻烦你|请你|我要|我需要|别忘了|不要忘了"
    "|please|pls|plz|kindly|can you|could you|would you|will you|can u|could u|would you mind|i want|i need"
    "|i'd like|i would like|i wanna|let's|lets|go ahead and|need you to|want you to|don't forget to"
    "|be sure to|we need to|need to|i need to|i want to|i'd like to|i would like to|i need you to"
    "|i want you to|do me a favor and|time to|能麻烦你|help me|mind|我想|could i trouble you to"
    "|may i ask you to|would you be so kind as to|i'd appreciate it if you could|would you be able to"
    "|are you able to|any chance you could|any chance you can|can i get you to|do you mind|劳烦|有劳|受累"
    "|帮俺|给俺|唔该",
    "remember": "记得|remember to|记一下",
    "please tag": "好吗|好不好|行吗|行不行|可以吗|好么|行不|成吗|ok?|okay?",
    "order": "把|将|吧|呗|先|一下|下|一下下|一哈|暂时|赶紧|赶快|快|直接|for now|temporarily|赶紧的|速度"
    "|尽快|这会儿|麻溜|quick",
    "now": "现在|马上|立刻|立即|手动|这就|now|right now|right away|immediately|asap|manually|straight away"
    "|立马|right this second|right this minute|this instant|this second|at once|pronto|即刻|当下",
    "aside": "到底|究竟|目前|其实|一共|总共|任何|so far|total",
    "during": "的时候",
    "often": "老是|总是|一直|老|经常|always|still|yet|keeps|keep",
    "often again": "又",
    "again": "再|重新|again|anymore|any more|one more time|once more",
    "forever": "以后|今后|往后|长期|永久|从今以后|彻底|from now on|going forward|permanently|for good",
    "next": "下次|下一次|下一个|下一轮|下回|下一趟|接下来|后面|next|upcoming|next time",
    "this_time": "这次|这一次|本次|这回|这轮|这一轮|this time|this run|this one|这一回|这一趟|这趟"
    "|this once|just this once|this round",
    "awhile": "一会|一会儿|会儿|一阵|一阵子|一段时间|几天|a while|a bit|a few days|等我通知|等通知|另行通知"
    "|until further notice|期间|等我消息|等消息|等我说",
    "all": "全部|所有|全都|全|一切|all|everything|every job|统统|通通|一律|全数|the lot",
    "each": "都|both",
    "filler only": "只|只在|仅|仅在|only",
    "filler also": "也|also|too|as well",
    "at_most": "最多|至多|以内|之内|不超过|up to|at most|within",
    "lasting": "持续|连续|为止|截止",
    "except": "除了|除外|以外|之外|其他|其余|别的|except|but not|other than|apart from|others",
    "it": "它|这个|那个|这条|那条|这|那|it|that|this|them",
    "prefix": "开头|开头的|打头的|starting with|beginning with|that start with|*",
    "me": "我|me|i|i'm|myself",
    "you": "你|您|you|u",
    "everyone": "大家|各位|所有人|全员|我们|咱们|群里|在群里|everyone|everybody|the team|us|we|the group"
    "|the channel",
    "and": "和|跟|与|及|以及|还有|、|and|&",
    "or": "或|或者|还是|or",
    "to": "到|至|成|为|to|as|into",
    "until": "直到|一直到|until|till|til|through",
    "from": "从|由|from",
    "after": "after|之后|以后|后|完成后|跑完后|跑完之后|结束后|完成之后",
    "of": "的|'s|of",
    "turn": "turn|switch|put|take|bring|get|flip",
    "off": "off",
    "on": "on|back",
    "with": "用|使用|with|using|use",
    "called": "叫|名叫|叫做|名字叫|名为|called|named|call it",
    "comma": ",|.|;|!|:|~|—|但是|但|不过|然后|因为|所以|but|then|because|since|so",
    "filler": "啊|呀|哈|哦|噢|嗯|呃|额|唉|诶|哎|嘞|哟|喔|就|就是|就行|就好|即可|给|你|您|个|一个|掉|也|还"
    "|只|只在|在|于|让|要|需要|得|那就|来|去|起来|着|里|内|\"|“|”|「|」|'|(|)|-|/|the|a|an|my|our|its|your"
    "|for|at|in|by|just|um|uh|er|erm|hmm|well|oh|like|you|u|up|out|only|needs|need|should|be|do|have|go|let"
    "|about|one|real quick|quickly|actually|also|too|keep the time|same time|时间不变|for me|thing|顺便"
    "|干脆|索性|那啥|那么|然后呢|反正|帮个忙|really|anyway|ahead|exactly|不好意思|抱歉|sorry|那个啥"
    "|那个什么|到时候|到时|一眼|oops|whoops|ugh|btw|kinda|basically|哎呀|哎哟|糟了|咱|那个那个|呐|咧|捏"
    "|手上|手头|就够了|就可以了|就成|就得了|够了|give|is enough|will do|damn|bloody|freaking|stupid|goddamn"
    "|darn|破|该死的|大伙|大伙儿",
    # Ordinary words that hold one of the above.
    "unknown": "酒吧|网吧|贴吧|分别|特别|出差|过年|不久|不等|放假|放心|放学|开放|花呗|借呗|娃哈哈",
    "yes": "好|好的|是|是的|对|对的|行|可以|嗯|嗯嗯|确定|确认|没错|没问题|好啊|好呀|同意|要|yes|y|yeah|yep"
    "|yup|sure|ok|okay|confirm|do it|go ahead|correct|right|sounds good|👍|👌",
    "no": "不|不是|不对|不用|不要|不要了|否|别|算了|取消|不行|no|n|nope|nah|cancel|never mind|nevermind"
    "|forget it|don't|no thanks|不用了|不需要了|不必了|先不了",
    "retract": "算了|开玩笑|才怪|逗你|当我没说|等等|never mind|nevermind|just kidding|jk|forget it"
    "|scratch that|wait|no way|不可能|没门|hold on|hang on",
    "thanks": "谢谢|谢谢你|谢了|多谢|感谢|谢啦|辛苦了|麻烦了|thanks|thank you|thx|ty|cheers|thanks a lot|🙏"
    "|谢谢啦|谢谢了",
    "complaint": "烦|太吵|讨厌|annoying|annoys",
    "praise": "不错|厉害|真棒|棒|很好|太好了|完美|great|nice|cool|perfect|awesome|good bot|good job"
    "|that's all",
    "greeting": "你好|您好|嗨|哈喽|在吗|在不在|早安|早上好|下午好|晚上好|早啊|晚安|喂|hi|hello|hey|yo"
    "|good morning|good evening|good afternoon|good night|bye",
}


def _by_word() -> dict[str, frozenset[str]]:
    kinds: dict[str, frozenset[str]] = {}
    for table in (_CHANGES, _TOPICS, _GRAMMAR):
        for key, words in table.items():
            for word in words.split("|"):
                kinds[word] = kinds.get(word, frozenset()).union(key.split())
    for word in [word for word in kinds if "'" in word[1:]]:  # people leave the apostrophe out
        if word.replace("'", "") not in ("ill", "well"):
            kinds.setdefault(word.replace("'", ""), kinds[word])
    return kinds


WORDS = _by_word()
CHANGE_KINDS = frozenset(key.split()[0] for key in _CHANGES)
VERBS = " ".join(sorted(CHANGE_KINDS))
# The words whose homophones and slips are recognised.
CORRECTED = [
    word
    for word, kinds in WORDS.items()
    if kinds & (CHANGE_KINDS | {"logs", "progress", "history"}) and not kinds & {"weak", "noted", "near"}
]
