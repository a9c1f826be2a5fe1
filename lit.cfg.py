from castir.testing import configure_lit

configure_lit(config)  # noqa: F821 (lit defines it)
