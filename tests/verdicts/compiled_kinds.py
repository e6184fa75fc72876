"""The Rust, Go and C projects."""

from kind import INIT, Kind
from languages import C, Go, Rust
from published import Part, Published
from sample import PARTS, Replacement, Sample

MAKEFILE = """\
OBJECTS = $(patsubst src/%.c,build/%.o,$(wildcard src/*.c))
TESTS = $(patsubst tests/%.c,build/%,$(wildcard tests/*.c))
LDLIBS = -lm

all: $(TESTS)

test: $(TESTS)
\tset -e; for test in $(TESTS); do echo $$test; $$test; done

build/%.o: src/%.c
\t@mkdir -p build
\t$(CC) -c -o $@ $<

build/libsample.a: $(OBJECTS)
\t$(AR) rcs $@ $^

build/test_%: tests/test_%.c build/libsample.a
\t$(CC) -o $@ $^ $(LDLIBS)
"""


def with_cargo(name: str, source: Sample | Published) -> Kind:
    settings = (INIT, 'checks.test.run = "cargo test"')
    return Kind(name, source, "cargo fetch", "cargo fetch --locked", "cargo test", settings)


RUST = with_cargo(
    "rust",
    Sample(
        Rust(),
        {
            ".gitignore": "/target\n",
            "Cargo.toml": '[package]\nname = "sample"\nversion = "1.0.0"\nedition = "2024"\n\n'
            '[dependencies]\nitoa = "=1.0.15"\n',
            "src/lib.rs": "".join(f"pub mod {part};\n" for part in PARTS) + "\npub use itoa::Buffer;\n",
        },
        drop_dependency=Replacement("Cargo.toml", 'itoa = "=1.0.15"\n', "", "cargo update --workspace"),
        hide_tests=Replacement(
            "Cargo.toml", "[dependencies]", '[[test]]\nname = "{part}_front"\ntest = false\n\n[dependencies]'
        ),
    ),
)

HECK = with_cargo(
    "heck",
    Published(
        "(cd ../download; cargo init --vcs none; cargo add heck@=0.5.0; cargo vendor v); cp -R ../download/v/heck/* .",
        {".gitignore": "/target\n"},
        (
            Part("src/kebab.rs", ('"-"', '"+"')),
            Part("src/snake.rs", ('"_"', '"+"')),
            Part("src/train.rs", ('"-"', '"+"')),
            Part("src/shouty_snake.rs", ('"_"', '"+"')),
        ),
    ),
)

GO = Kind(
    "go",
    Sample(Go(), {"go.mod": "module sample\n\ngo 1.26\n"}),
    install="go build ./...",
    clean_install="go mod verify",
    # The count keeps Go from reusing a result that Laneway's checks left in the build cache.
    test="go test -count=1 ./...",
    settings=(INIT, 'checks.build = { run = "go build ./...", first = true }\nchecks.test.run = "go test ./..."'),
)

C_MAKE = Kind(
    "c-make",
    Sample(
        C(),
        {
            ".gitignore": "build/\n",
            "Makefile": MAKEFILE,
            "src/root.c": "#include <math.h>\n\ndouble root(double x) {\n    return cbrt(x);\n}\n",
            "tests/test_root.c": "double root(double);\n\nint main(void) {\n    return root(8) != 2;\n}\n",
        },
        drop_dependency=Replacement("Makefile", "LDLIBS = -lm", "LDLIBS ="),
        hide_tests=Replacement("Makefile", "in $(TESTS);", "in $(filter-out build/test_{part}_front,$(TESTS));"),
    ),
    install="make",
    clean_install="",
    test="make test",
    settings=(INIT, 'checks.build = { run = "make", first = true }\nchecks.test.run = "make test"'),
)
