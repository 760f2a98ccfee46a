"""Checks a card as Feishu does for schema 2.0, and reads it as a person would."""

PROPERTIES = {
    "card": {"schema", "config", "header", "body", "card_link"},
    "config": {"update_multi", "summary", "width_mode", "enable_forward"},
    "header": {"title", "subtitle", "template", "padding"},
    "body": {"elements", "direction", "padding", "vertical_spacing"},
    "plain_text": {"tag", "content", "text_size", "text_color", "text_align", "lines"},
    "markdown": {"tag", "content", "text_size", "text_align"},
    "div": {"tag", "text", "width", "margin"},
    "hr": {"tag", "margin"},
    "column_set": {"tag", "columns", "flex_mode", "horizontal_spacing", "margin"},
    "column": {"tag", "elements", "width", "weight", "vertical_align"},
    "button": {"tag", "type", "size", "width", "text", "behaviors", "confirm"},
}


def elements(node):
    if isinstance(node, dict):
        if "tag" in node:
            yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from elements(child)


def acceptable(card):
    parts = [("card", card), *((name, card.get(name, {})) for name in ("config", "header", "body"))]
    tagged = [(element["tag"], element) for element in elements(card)]
    return (
        card.get("schema") == "2.0"
        and len(tagged) <= 200
        and all(part.keys() <= PROPERTIES.get(name, set()) for name, part in parts + tagged)
    )


def read(card):
    """Its text, and its buttons as (label, command or URL)."""
    lines, buttons = [card["header"]["title"]["content"]], []
    for element in elements(card["body"]):
        if element["tag"] == "div":
            lines.append(element["text"]["content"])
        elif element["tag"] == "button":
            (does,) = element["behaviors"]
            buttons.append((element["text"]["content"], does.get("default_url") or does["value"]["command"]))
    return "\n".join(lines), buttons
