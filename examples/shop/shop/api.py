"""The operations of openapi.yaml, as a WSGI application. Stock and orders live in memory."""

import json
from collections import Counter
from http import HTTPStatus
from threading import Lock
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from .catalogue import PRODUCTS
from .discounts import PERCENT_OFF
from .orders import total
from .shipping import RATES

OPENING_STOCK = {"sencha": 120, "assam": 64, "teapot": 17, "strainer": 0}
MAX_BODY_BYTES = 65536

Reply = tuple[HTTPStatus, object]


class Shop:
    def __init__(self) -> None:
        self.stock = dict(OPENING_STOCK)
        self.orders: dict[str, object] = {}
        self.lock = Lock()

    def __call__(self, request: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        status, body = self.route(request)
        start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
        return [json.dumps(body).encode()]

    def route(self, request: WSGIEnvironment) -> Reply:
        match request["REQUEST_METHOD"], *request["PATH_INFO"].split("/")[1:]:
            case "GET", "products":
                return HTTPStatus.OK, [self.product(key) for key in PRODUCTS]
            case "GET", "products", key if key in PRODUCTS:
                return HTTPStatus.OK, self.product(key)
            case "GET", "products", _:
                return HTTPStatus.NOT_FOUND, {"detail": f"The products are {', '.join(PRODUCTS)}."}
            case "POST", "orders":
                return self.create_order(request)
            case "GET", "orders", number if number in self.orders:
                return HTTPStatus.OK, self.orders[number]
            case "GET", "orders", _:
                return HTTPStatus.NOT_FOUND, {"detail": "There is no such order."}
        return HTTPStatus.NOT_FOUND, {"detail": "There is no such operation."}

    def product(self, key: str) -> dict[str, object]:
        listed = PRODUCTS[key]
        return {
            "id": key,
            "name": listed.name,
            "price": str(listed.price),
            "grams": listed.grams,
            "stock": self.stock[key],
        }

    def create_order(self, request: WSGIEnvironment) -> Reply:
        try:
            items, country, code = parse_order(read_json(request))
        except ValueError as error:
            return HTTPStatus.BAD_REQUEST, {"detail": str(error)}
        with self.lock:
            for key, count in Counter(items).items():
                if count > self.stock[key]:
                    return HTTPStatus.CONFLICT, {"product": key, "left": self.stock[key]}
            for key in items:
                self.stock[key] -= 1
            number = len(self.orders) + 1
            self.orders[str(number)] = order = {
                "id": number,
                "items": items,
                "country": country,
                "total": f"{total(items, country, code):.2f}",
            }
        return HTTPStatus.CREATED, order


def read_json(request: WSGIEnvironment) -> Any:
    size = int(request.get("CONTENT_LENGTH") or 0)
    if not 0 <= size <= MAX_BODY_BYTES:
        raise ValueError(f"The body may have {MAX_BODY_BYTES} bytes at most.")
    try:
        return json.loads(request["wsgi.input"].read(size))
    except (ValueError, RecursionError):
        raise ValueError("The body is not JSON.") from None


def parse_order(body: Any) -> tuple[list[str], str, str | None]:
    if not isinstance(body, dict) or not isinstance(items := body.get("items"), list) or not items:
        raise ValueError("An order needs a list of items.")
    return (
        [one_of(PRODUCTS, item, "An item") for item in items],
        one_of(RATES, body.get("country"), "The country"),
        one_of(PERCENT_OFF, body["code"], "The code") if "code" in body else None,
    )


def one_of(known: dict[str, Any], value: object, what: str) -> str:
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"{what} cannot be {json.dumps(value)}.")
    return value
