"""The `{id}` of a path, as people paste it."""

from urllib.parse import quote

from tests.rules.test_lockouts import lock
from tests.site import ISSUE


async def test_every_kind_of_id_is_read_alike(site):
    hook = await site.post("/v1/webhooks", {"url": f"{site.url}/nowhere", "types": ["token.expiring"]})
    ids = {
        "ledger": (await site.call(*ISSUE)).id,
        "drives": (await site.post("/v1/drives", {"robot": "DOG-003"})).json["id"],
        "lockouts": (await lock(site, "DOG-002"))["id"],
        "webhooks": hook.json["id"],
    }
    for kind, id_ in ids.items():
        for typed in (f" {id_.upper()}\r\n", f'"{id_}"', f"\u202a{id_}\u200b"):
            assert (await site.get(f"/v1/{kind}/{quote(typed)}")).json.get("id") == id_, (kind, typed)
        for typed in (f"{id_}\0", "一号", " "):
            assert (await site.get(f"/v1/{kind}/{quote(typed)}")).code == "NOT_FOUND", (kind, typed)
