from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ghost.base.errors import Refusal
from ghost.base.text import one_line
from ghost.tools.tool import TEXT, Scope, Tool, schema

_MARKS = {"pending": " ", "in_progress": ">", "done": "x", "completed": "x", "skipped": "-"}
_STATUS = {"type": "string", "enum": list(_MARKS)}
_INDEX = {"type": "integer", "minimum": 1, "description": "The item's number, from 1."}


@dataclass
class TodoList:
    items: list[dict[str, str]] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(
            f"{number}. [{_MARKS[item['status']]}] {item['title']}"
            + (f" ({item['note']})" if item.get("note") else "")
            for number, item in enumerate(self.items, 1)
        )

    @property
    def summary(self) -> dict[str, int]:
        left = sum(item["status"] in ("pending", "in_progress") for item in self.items)
        return {"total": len(self.items), "completed": len(self.items) - left, "incomplete": left}


def _todo(scope: Scope, args: dict[str, Any]) -> str:
    todo = scope.kept(TodoList, TodoList)
    if args["action"] == "plan":
        items = [{"title": i} if isinstance(i, str) else i for i in args.get("items", [])]
        if not items or not all(item.get("title") for item in items):
            raise Refusal("`plan` needs `items`, each with a `title`.")
        todo.items = [
            {"title": one_line(item["title"]), "status": item.get("status", "pending")}
            for item in items
        ]
        return todo.text
    updates = args.get("updates") or args.get("items") or [args]
    numbers = {item["title"]: number for number, item in enumerate(todo.items, 1)}
    for update in updates:
        if isinstance(update, dict) and update.get("title") in numbers:
            update.setdefault("index", numbers[update["title"]])
        if not (isinstance(update, dict) and "status" in update):
            raise Refusal("An update needs `index` and `status`.")
        if not 1 <= update.get("index", 0) <= len(todo.items):
            raise Refusal(f"`index` must name one of the {len(todo.items)} items. Plan first.")
    for update in updates:
        todo.items[update["index"] - 1] |= {k: update[k] for k in ("status", "note") if k in update}
    return todo.text


_ITEMS = {
    "type": "array",
    "maxItems": 100,
    "items": {
        "type": ["object", "string"],
        "properties": {"title": TEXT, "index": _INDEX, "status": _STATUS, "note": TEXT},
    },
}
TODO = Tool(
    "todo",
    "Keep a work list. `plan` sets `items`; `update` gives item `index` a `status`; "
    "`batch_update` takes several such `updates`.",
    schema(
        {"action": {"type": "string", "enum": ["plan", "update", "batch_update"]}},
        items=_ITEMS,
        updates=_ITEMS,
        index=_INDEX,
        status=_STATUS,
        note=TEXT,
    ),
    _todo,
)
