"""A published result keeps its margin, and the chance of being within it, which is what its verdict rested on."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("nightlift_results", sa.Column("margin", sa.Double()))
    op.add_column("nightlift_results", sa.Column("prob_within_margin", sa.Double()))
