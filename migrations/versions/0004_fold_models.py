"""A training site's fold models, adults' flags, and children's unfinished windows."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade(schema: str, prefix: str) -> None:
    op.create_table(
        prefix + "fold_model",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("fold", sa.Integer(), nullable=False),
        sa.Column("folds", sa.Integer(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("booster", sa.Text(), nullable=False),
        schema=schema,
    )
    connection = op.get_bind()
    quoting = connection.dialect.identifier_preparer
    # NULL in the rows that an earlier release wrote.
    for table, column in (
        ("adult_score", "flagged BOOLEAN"),
        ("adult_person", "first_flagged DATE"),
        ("pediatric_score", "unfinished BOOLEAN"),
    ):
        # Not op.add_column, which splits a schema's name at each dot and quotes it again.
        name = quoting.format_table(sa.Table(prefix + table, sa.MetaData(), schema=schema))
        connection.exec_driver_sql(f"ALTER TABLE {name} ADD COLUMN {column}")
