"""Answers for auditors and authors. They read `permissions` and ask the runtime, and work out no access themselves.

selection   the permissions in force at one moment that match `access`'s filters
records     the calls that ran, read one at a time from the audit log's records through `json_stream`
unused      which permissions no recorded call used
replay      which recorded calls a change would refuse; `doubts` judges those whose records hold too little
difference  the plan between two sets of manifests
"""
