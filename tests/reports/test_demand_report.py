import re

import pasc_omop
from pasc_omop.disclosure import Released
from tests.support import sites

NAMES = ["Children's Hospital of the Lakes", "Children's Hospital of the Plains", "Third"]
QUICK = {"classes": 2, "starts": 1, "max_rounds": 6}


def page_of(hospitals, folder, hospital, **demand):
    """Report on one database, whose people belong to the hospitals that the SQL names."""
    site = sites.install(hospitals[0].db, folder)
    site.query("ALTER TABLE person ADD hospital TEXT")
    site.query(f"UPDATE person SET hospital = {hospital}")
    settings = site.settings(site_column="hospital", demand=QUICK | demand)
    return pasc_omop.demand(site.db, out=folder / "out", settings=settings).report.read_text()


def test_the_target_heads_the_sources_and_long_names_stay_whole(hospitals, tmp_path):
    hospital = f"[{', '.join(f'$${name}$$' for name in NAMES)}][1 + (hash(person_id) % 3)::INT]"
    page = page_of(hospitals, tmp_path, hospital, target="Third").replace("&#39;", "'")
    lines = re.findall(r'class="line"><span>(.*?)</span>', page[page.index("Figure 4") :])
    assert lines[:3] == ["Third", *NAMES[:2]]
    assert "a count of 1 to 10 events" in page[: page.index("<h2>")]


def test_a_lone_hospital_is_told_nothing_of_borrowing(hospitals, tmp_path):
    assert "borrow" not in page_of(hospitals, tmp_path, "'Alone'").lower()


def test_more_hospitals_do_not_mean_more_searches_of_the_tables(hospitals, tmp_path, monkeypatch):
    searches, where = [], Released.where

    def counted(table, **labels):
        searches[-1] += 1
        return where(table, **labels)

    monkeypatch.setattr(Released, "where", counted)
    for count in (2, 6):
        searches.append(0)
        (folder := tmp_path / str(count)).mkdir()
        page_of(hospitals, folder, f"'S' || hash(person_id) % {count}")
    assert searches[0] == searches[1]
