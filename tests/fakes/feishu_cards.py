"""Checks a card as Feishu does for schema 2.0, and reads it as a person would."""

import re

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
    "button": {"tag", "type", "size", "width", "text", "behaviors", "confirm", "name", "form_action_type"},
    "img": {"tag", "img_key", "alt", "title", "scale_type", "preview"},
    "table": {"tag", "columns", "rows", "page_size", "row_height", "header_style", "freeze_first_column"},
    "form": {"tag", "name", "elements"},
    "input": {"tag", "name", "required", "width", "label", "placeholder", "default_value", "max_length"},
    "select_static": {"tag", "name", "required", "width", "placeholder", "options", "initial_index"},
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
        and sum(tag == "table" for tag, _ in tagged) <= 5
        and all(_valid_table(table) for tag, table in tagged if tag == "table")
        and all(part.keys() <= PROPERTIES.get(name, set()) for name, part in parts + tagged)
        and all(
            form in card["body"]["elements"] and _valid_form(form) for tag, form in tagged if tag == "form"
        )
    )


def _valid_table(table):
    names = {column["name"] for column in table["columns"]}
    return (
        1 <= len(names) == len(table["columns"]) <= 50
        and table.get("page_size", 5) <= 10
        and all(column["data_type"] == "text" for column in table["columns"])
        and all(row.keys() <= names for row in table["rows"])
    )


def tables(card):
    """Each of its tables as a list of rows, with the heading first."""
    return [
        [
            [column["display_name"] for column in table["columns"]],
            *(list(row.values()) for row in table["rows"]),
        ]
        for table in elements(card)
        if table["tag"] == "table"
    ]


def picture_keys(card):
    return [each["img_key"] for each in elements(card) if each["tag"] == "img"]


def controls(node):
    return [each for each in elements(node) if each["tag"] in ("input", "select_static", "button")]


def _valid_form(form):
    names = [form.get("name"), *(each.get("name") for each in controls(form))]
    options = [[option["value"] for option in each.get("options", ())] for each in controls(form)]
    return (
        all(names)
        and len(set(names)) == len(names)
        and any(each.get("form_action_type") == "submit" for each in controls(form))
        and all(each.get("max_length", 1) <= 1000 for each in controls(form))
        and all(len(set(values)) == len(values) for values in options)
    )


def mentioned(card):
    """The IDs that the card really mentions."""
    markdown = " ".join(each["content"] for each in elements(card) if each["tag"] == "markdown")
    return re.findall(r"<at id=([^>]*)>", markdown)


def fill_in(card, values):
    """The `action` of submitting the card's form, with `values` by each field's label."""
    (form,) = (each for each in card["body"]["elements"] if each["tag"] == "form")
    entered, label, unused = {}, None, dict(values)
    for each in form["elements"]:
        if each["tag"] == "div":
            label = each["text"]["content"]
        elif each["tag"] == "input":
            entered[each["name"]] = unused.pop(each["label"]["content"], each.get("default_value", ""))
        elif each["tag"] == "select_static":
            choices = [None, *(option["value"] for option in each["options"])]
            choice = unused.pop(label, choices[each.get("initial_index", 0)])
            assert choice in choices, f"{choice!r} is not offered"
            if choice:
                entered[each["name"]] = choice
    assert not unused, f"the form has no {list(unused)}"
    submit = form["elements"][-1]
    return {
        "tag": "button",
        "name": submit["name"],
        "value": submit["behaviors"][0]["value"],
        "form_value": entered,
    }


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
