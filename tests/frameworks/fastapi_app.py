"""A depot's API in FastAPI. It prints its address, and serves its document at /openapi.json."""

import socket
from datetime import date, datetime
from decimal import Decimal
from enum import IntEnum, StrEnum
from typing import Annotated, Any, Generic, Literal, TypeVar
from uuid import UUID

import uvicorn
from fastapi import Depends, FastAPI, Form, HTTPException, Query, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field, computed_field

T = TypeVar("T")


class Status(StrEnum):
    HELD = "held"
    SENT = "sent"


class Priority(IntEnum):
    LOW = 1
    HIGH = 2


class Person(BaseModel):
    name: str


class Crate(BaseModel):
    kind: Literal["crate"] = "crate"
    slats: int


class Letter(BaseModel):
    kind: Literal["letter"] = "letter"
    stamped: bool


class Parcel(BaseModel):
    sender: Person | None
    status: Status | None = None
    priority: Priority = Priority.LOW
    packing: Annotated[Crate | Letter, Field(discriminator="kind")]
    price: Annotated[Decimal, Field(max_digits=6, decimal_places=2)]
    due: date
    scanned: datetime | None = None
    position: tuple[float, float] | None = None
    extra: dict[str, Any] = {}
    inside: list["Parcel"] = []

    @computed_field
    def is_free(self) -> bool:
        return not self.price


class Page(BaseModel, Generic[T]):
    items: list[T]
    total: int


class Search(BaseModel):
    status: list[Status] = []
    limit: int = Field(10, gt=0)
    since: date | None = None


class Problem(BaseModel):
    detail: str


app = FastAPI(title="Depot")
parcels: list[Parcel] = []


@app.post("/parcels", status_code=201, tags=["parcels"])
def add(parcel: Parcel) -> Parcel:
    parcels.append(parcel)
    return parcel


@app.get("/parcels", tags=["parcels"])
def search(query: Annotated[Search, Query()]) -> Page[Parcel]:
    found = [one for one in parcels if one.status in query.status and one.due >= (query.since or date.min)]
    return Page(items=found[: query.limit], total=len(found))


@app.get("/weights", tags=["parcels"])
def weigh(grams: Annotated[list[int] | None, Query()] = None) -> int | None:
    return sum(grams) if grams else None


@app.get("/parcels/{key}", responses={404: {"model": Problem}}, tags=["parcels"])
def find(key: UUID) -> Parcel:
    raise HTTPException(404, f"No parcel {key}")


@app.post("/claims", tags=["desk"])
def claim(reason: Annotated[str, Form()], amount: Annotated[int | None, Form()] = None) -> dict[str, Any]:
    return {"reason": reason, "amount": amount}


@app.post("/labels", tags=["desk"])
async def upload(file: UploadFile, note: Annotated[str, Form()], back: UploadFile | None = None) -> list[str]:
    return [note, *[(await one.read()).hex() for one in (file, back) if one]]


@app.get("/me", tags=["desk"])
def me(token: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Person:
    return Person(name=token.credentials)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
