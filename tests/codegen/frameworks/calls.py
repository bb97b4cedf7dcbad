"""The calls that are made to each framework's app, in order, with the answers that they must get."""

KEY = "00000000-0000-4000-8000-000000000007"
LABEL = {"file": {"bytes": [0, 255, 13, 10]}, "note": "é & co"}
UPLOADED = ["é & co", "00ff0d0a"]


def call(group, operation, status, answer, token=None, **given):
    return {"group": group, "id": operation, "input": given, "token": token, "outcome": [status, answer]}


def fastapi():
    letter = {"sender": None, "packing": {"kind": "letter", "stamped": True}, "price": 0, "due": "2030-01-02"}
    filled = {"status": None, "priority": 1, "scanned": None, "position": None, "extra": {}, "inside": []}
    stored_letter = letter | filled | {"price": "0", "is_free": True}
    crate = {
        "sender": {"name": "Depot"},
        "status": "sent",
        "priority": 2,
        "packing": {"kind": "crate", "slats": 4},
        "price": "12.50",
        "due": "2030-03-04",
        "scanned": "2030-01-02T03:04:05Z",
        "position": [1.5, 2],
        "extra": {"a": [None]},
        "inside": [letter],
    }
    stored = crate | {"inside": [stored_letter], "is_free": False}
    search = {"status": ["held", "sent"], "limit": 1, "since": "2030-02-01"}
    claim = {"reason": "a+b & é", "amount": 3}
    return [
        call("parcels", "add_parcels_post", 201, stored_letter, body=letter),
        call("parcels", "add_parcels_post", 201, stored, body=crate),
        call("parcels", "search_parcels_get", 200, {"items": [stored], "total": 1}, query=search),
        call("parcels", "weigh_weights_get", 200, 7, query={"grams": [3, 4]}),
        call("parcels", "weigh_weights_get", 200, None),
        call("parcels", "find_parcels__key__get", 404, {"detail": f"No parcel {KEY}"}, path={"key": KEY}),
        call("desk", "claim_claims_post", 200, claim, body=claim),
        call("desk", "upload_labels_post", 200, UPLOADED, body=LABEL),
        call("desk", "upload_labels_post", 200, [*UPLOADED, "01"], body=LABEL | {"back": {"bytes": [1]}}),
        call("desk", "me_me_get", 200, {"name": "dummy"}, "dummy"),
    ]


def django():
    letter = {"status": None, "price": "0.00", "due": "2030-01-02"}
    filled = {"priority": 1, "scanned": None, "contact": "", "extra": None, "sender": None}
    stored_letter = letter | filled | {"id": 1, "packing": {"kind": "letter"}}
    crate = {
        "status": "sent",
        "priority": 2,
        "price": "12.50",
        "due": "2030-03-04",
        "scanned": "2030-01-02T03:04:05Z",
        "contact": "depot@example.com",
        "extra": [1, "a"],
    }
    stored = crate | {"id": 2, "sender": {"name": crate["contact"]}, "packing": {"kind": "crate", "slats": 4}}
    page = {"count": 1, "next": None, "previous": None, "results": [stored]}
    search = {"status": ["held", "sent"], "id__in": [2, 3], "since": "2030-02-01"}
    blank, first = {"status": ""}, {"id": 1}
    claim = {"reason": "a+b & é", "amounts": [3, 4]}
    return [
        call("parcels", "parcels_create", 201, stored_letter, body=letter),
        call("parcels", "parcels_create", 201, stored, body=crate | {"slats": 4}),
        call("parcels", "parcels_list", 200, page, query=search),
        call("parcels", "parcels_partial_update", 200, stored_letter | blank, path=first, body=blank),
        call("parcels", "parcels_destroy", 204, None, path=first),
        call(
            "parcels", "parcels_retrieve", 404, {"detail": "No Parcel matches the given query."}, path=first
        ),
        call("desk", "desk_claim_create", 200, claim, body=claim),
        call("desk", "desk_upload_create", 200, UPLOADED, body=LABEL),
        call("desk", "desk_me_retrieve", 200, {"name": "dummy"}, "Token dummy"),
    ]


def nest():
    crate = {
        "sender": {"name": "Depot"},
        "status": "sent",
        "priority": 2,
        "history": ["held", "sent"],
        "packing": {"slats": 4},
        "shelf": 7,
        "price": "12.50",
        "due": "2030-03-04T00:00:00.000Z",
        "note": "Fragile",
        "extra": [1],
    }
    letter = crate | dict.fromkeys(["sender", "status", "shelf", "note"]) | {"packing": {"stamped": True}}
    search = {"status": ["held", "sent"], "limit": 1}
    size = {"size": {"width": 3, "height": 4}}
    missing = {"statusCode": 404, "message": "No parcel a/é", "error": "Not Found"}
    claim = {"reason": "a+b & é"}
    return [
        call("parcels", "ParcelsController_add", 201, letter, body=letter),
        call("parcels", "ParcelsController_add", 201, crate, body=crate),
        call("parcels", "ParcelsController_search", 200, {"items": [crate], "total": 1}, query=search),
        call("parcels", "ParcelsController_area", 200, {"total": 12}, query=size),
        call("parcels", "ParcelsController_find", 404, missing, path={"key": "a/é"}),
        call("desk", "DeskController_claim", 201, claim, body=claim),
        call("desk", "DeskController_upload", 201, UPLOADED, body=LABEL),
        call("desk", "DeskController_me", 200, {"name": "dummy"}, "dummy"),
    ]
