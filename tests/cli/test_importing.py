import pytest
from typer.testing import CliRunner

from handsell.cli import app
from handsell.errors import BadInput
from tests.running import environment, run


def test_files_go_in_and_come_out_by_the_commands_that_errors_suggest(tmp_path):
    def handsell(*arguments):
        arguments = list(map(str, arguments))
        done = CliRunner().invoke(app, arguments, env=environment(tmp_path), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def exported(rows):
        handsell("export", rows, tmp_path / "out.csv")
        return (tmp_path / "out.csv").read_text("utf-8").splitlines()[1:]

    books, ratings = tmp_path / "books.csv", tmp_path / "ratings.dat"
    books.write_text("book_id;isbn;Title;Size\n1;0141439580;[bold]Émma;38\n", encoding="cp1252")
    ratings.write_text("007::1::5::01/02/2024\n")

    with pytest.raises(BadInput, match="--map item_id=book_id"):
        handsell("import", "items", books)
    flags = ["--map", "item_id=book_id", "--field-type", "size=text"]
    assert '"[bold]Émma"' in handsell("import", "items", books, *flags)
    flags = ["--map=user_id=1", "--map=item_id=2", "--map=rating=3", "--map=timestamp=4"]
    handsell("import", "events", ratings, *flags, "--date-order", "dmy")

    assert exported("items") == ["1,[bold]Émma,,,,,,'0141439580,'38"]
    assert exported("events") == ["007,,1,rating,2024-02-01T00:00:00Z,5,1,,,,"]


def test_a_map_needs_a_field_and_a_column(tmp_path):
    failed = run(tmp_path, "import", "events", "a.csv", "--map", "item_id", ok=False)
    assert "--map item_id: write a field, an equals sign and a value" in failed.stderr
    assert not (tmp_path / "data").exists()
