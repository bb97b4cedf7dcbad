"""Mock Service Worker handlers, and the sample data that they answer with."""

from retinue.codegen.authoring import Generator
from retinue.codegen.generators import typescript
from retinue.codegen.generators.msw.code import Handlers, Mock, SampleFunction
from retinue.codegen.generators.msw.samples import samples_of

__all__ = ["GENERATOR", "Handlers", "Mock", "SampleFunction", "samples_of"]

GENERATOR = Generator(
    info=Mock.generator,
    language=Mock.language,
    folders=("msw",),
    on_model=lambda insert, model: insert(SampleFunction, model),
    on_operation=lambda insert, operation, _: insert(Mock, operation),
    on_api=lambda insert, api: insert(Handlers, api),
    peers=(typescript.GENERATOR,),
)
