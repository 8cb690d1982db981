"""The audit's page."""

from limner_exporter.assessing.audit.findings import Audit, Rows
from limner_exporter.assessing.page import Tile, picture_list, render_page

_AT_A_GLANCE = 3  # pictures of each group of look-alikes


def audit_page(audit: Audit, data: str) -> bytes:
    collection = audit.collection

    def tile(row: int, note: str = "") -> Tile:
        image, name = collection.dataset.images[row], collection.names[row]
        if record := collection.declined.get(row):
            note = f"{record.model} guessed {record.best_guess}"
            return Tile(image, name, record.outcome.capitalize(), note)
        return Tile(image, name, collection.label(row), note)

    def tiles(rows: Rows) -> list[Tile]:
        return [tile(row) for row in rows]

    def typical(number: int, rows: Rows) -> list[Tile]:
        title = f"Group {number}, of {len(rows):,}"
        return [each._replace(title=title) for each in tiles(rows[:_AT_A_GLANCE])]

    return render_page(
        "audit.html",
        audit=audit,
        data=data,
        names=collection.names,
        suspects=picture_list([[tile(row, f"looks like {it}")] for row, it in audit.suspects]),
        conflicts=picture_list(list(map(tiles, audit.conflicts))),
        overlap=picture_list([[tile(a, "test"), tile(b, "training")] for a, b in audit.overlap]),
        duplicates=picture_list(list(map(tiles, audit.duplicates))),
        glance=picture_list([typical(*each) for each in enumerate(audit.look_alikes, start=1)]),
        look_alikes=[picture_list([[tile(row)] for row in rows]) for rows in audit.look_alikes],
    )
