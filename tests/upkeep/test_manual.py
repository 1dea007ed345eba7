import csv
import re
import shlex
from pathlib import Path

from tfmodels.exports.loading import list_versions

PAGE = Path(__file__).parents[2] / "docs/upkeep.md"


def test_the_manuals_commands_lead_from_an_inbox_to_a_second_model(tfmodels, tickets, write_csv, quick, tmp_path):
    inbox, later = dict(tickets(300)), tickets(150, 1, ["billing", "garden"])
    sheet = dict.fromkeys(inbox, "")
    write_csv("week1.csv", tickets(150, 2, vague=0.3))
    write_csv("month2.csv", [(text,) for text, _ in later], ["text"])
    write_csv("week6.csv", tickets(100, 3, ["billing", "login", "delivery", "garden"]))
    (tmp_path / "other.txt").write_text("\n".join(text for text, _ in tickets(30, 4, ["garden"])))

    walk = PAGE.read_text().partition("\n## ")[0]
    printed = []
    for line in "".join(re.findall(r"```sh\n(.*?)```", walk, re.DOTALL)).splitlines():
        write_csv("inbox.csv", sheet.items())
        command, _, target = line.partition(" > ")
        _, *arguments = shlex.split(command, comments=True)
        printed.append(tfmodels(*arguments, *(quick if arguments[0] == "train" else ())))
        if target:  # the part of the person who labels
            sheet |= {row["text"]: inbox[row["text"]] for row in csv.DictReader(printed[-1].splitlines())}
        if "month2.csv" in arguments:
            sheet |= later
    assert sum(map(bool, sheet.values())) == 100 + len(dict(later))
    assert list(list_versions("savedmodels/inbox-topcnn")) == [1, 2, 3]
    for expected in ("Precision", "Unknown words:", "against version 2", "garden (0.00 to"):
        assert expected in "".join(printed)
