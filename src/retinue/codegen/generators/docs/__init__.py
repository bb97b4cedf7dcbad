"""A reference in Markdown, with examples for the clients that are generated beside it."""

from msgspec import Struct

from retinue.codegen.authoring import Api, Generator, Insert
from retinue.codegen.generators.docs.indexes import IndexPage, LlmsText
from retinue.codegen.generators.docs.layout import FOLDER, INFO, LANGUAGE
from retinue.codegen.generators.docs.operations import GroupPage, OperationSection
from retinue.codegen.generators.docs.schemas import ModelPage

__all__ = ["GENERATOR", "GroupPage", "ModelPage"]


class DocsOptions(Struct, frozen=True):
    imports: dict[str, str] = {}
    """The name by which the examples import each client, by generator."""


def _on_api(insert: Insert, api: Api) -> None:
    insert(IndexPage, api)
    insert(LlmsText, api)


GENERATOR = Generator(
    info=INFO,
    language=LANGUAGE,
    folders=(FOLDER,),
    on_model=lambda insert, model: insert(ModelPage, model),
    on_operation=lambda insert, operation, _: insert(OperationSection, operation),
    on_api=_on_api,
    options=DocsOptions,
)
