"""A ledger as the rows of a manifest (`writing`), and back (`reading`). The releases are the only stored ledger."""
