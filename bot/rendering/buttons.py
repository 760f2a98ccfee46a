"""The verbs' names in each language, and buttons that run a verb."""

from bot.locales import Lang, Translator
from bot.reply import Button

# Every verb has a row. It is here, and not with the verbs, because alerts carry buttons too.
CHINESE_NAMES = {
    "ack": "确认",
    "add": "添加",
    "alerts": "告警",
    "allow": "允许",
    "approve": "通过",
    "backfill": "补跑",
    "cancel": "取消",
    "deny": "禁止",
    "digest": "汇总",
    "doctor": "体检",
    "edit": "修改",
    "explain": "解释",
    "help": "帮助",
    "hook": "钩子",
    "ignore": "忽略",
    "list": "列表",
    "login": "登录",
    "logs": "日志",
    "mute": "静音",
    "normal": "正常",
    "pair": "配对",
    "pause": "暂停",
    "plan": "估算",
    "reject": "驳回",
    "remove": "删除",
    "rename": "改名",
    "resume": "恢复",
    "retry": "重试",
    "run": "运行",
    "show": "详情",
    "skills": "技能",
    "skip": "跳过",
    "snooze": "稍后",
    "status": "状态",
    "task": "任务",
    "tasks": "记录",
    "try": "试跑",
    "undo": "撤销",
    "watch": "监控",
    "whoami": "我是谁",
    "why": "诊断",
}
_DANGEROUS = {"remove", "cancel", "ignore", "reject"}


def verb_name(verb: str, lang: Lang) -> str:
    return CHINESE_NAMES[verb] if lang == "zh" else verb


def button(tr: Translator, verb: str, *arguments: object, label: str = "", about: str = "") -> Button:
    """Return a button that runs a command, written in the translator's language.

    It is labelled with the verb, or with the text whose code is `label`. `about` is added to that, for a
    reply in which several buttons have one verb.
    """
    name = verb_name(verb, tr.lang)
    caption = tr(label) if label else name.capitalize()
    command = " ".join([name, *map(str, arguments)])
    return Button(f"{caption} {about}".rstrip(), command, danger=verb in _DANGEROUS)


def undo_button(tr: Translator, verb: str, act: str) -> Button:
    """Return a button that takes back one change and no other. `act` is its ID in the audit trail."""
    label = tr("job.undo_button", verb=verb_name(verb, tr.lang))
    return Button(label, f"{verb_name('undo', tr.lang)} change={act}")
