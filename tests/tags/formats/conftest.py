from tests.tags.imports.conftest import blocks, load, refused  # noqa: F401
