"""Reading an `OrgSet` as its reader would, to hold the description against the organisations that it is for."""


def includes(described, name, labels):
    """Whether an organisation is among those described, if it has the values that are filled in."""
    by_name = [each for named in described.named if name in named.names for each in named.selectors]
    by_labels = () if name in described.but_for else described.selectors
    return any(each.matches(labels) for each in (*by_name, *by_labels))
