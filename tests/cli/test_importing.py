from tests.running import run


def test_files_go_in_and_come_out_by_the_commands_that_errors_suggest(tmp_path):
    books, ratings = tmp_path / "books.csv", tmp_path / "ratings.dat"
    books.write_text("book_id;isbn;Title;Size\n1;0141439580;[bold]Émma;38\n", encoding="cp1252")
    ratings.write_text("007::1::5::01/02/2024\n")

    assert "--map item_id=book_id" in run(tmp_path, "import", "items", books, ok=False).stderr
    flags = ["--map", "item_id=book_id", "--field-type", "size=text"]
    assert '"[bold]Émma"' in run(tmp_path, "import", "items", books, *flags).stdout
    flags = [
        f"--map={field}={n}"
        for n, field in enumerate(["user_id", "item_id", "rating", "timestamp"], 1)
    ]
    run(tmp_path, "import", "events", ratings, *flags, "--date-order", "dmy")

    run(tmp_path, "export", "items", tmp_path / "items.csv")
    run(tmp_path, "export", "events", tmp_path / "events.csv")
    assert (tmp_path / "items.csv").read_text("utf-8").splitlines()[
        1
    ] == "1,[bold]Émma,,,,,,'0141439580,'38"
    assert (tmp_path / "events.csv").read_text().splitlines()[
        1
    ] == "007,,1,rating,2024-02-01T00:00:00Z,5,1,,,,"


def test_a_map_needs_a_field_and_a_column(tmp_path):
    failed = run(tmp_path, "import", "events", "a.csv", "--map", "item_id", ok=False)
    assert "--map item_id: write a field, an equals sign and a value" in failed.stderr
    assert not (tmp_path / "data").exists()
