"""`ui`: the catalog over the working tree, with forms for organisations, credentials, bindings and grants.

server      answers HTTP, and `views` chooses the page
tree        the working tree as compiled, and `entries` what a form can open in it
submission  one form from opening to saving
forms       each form's fields, whose kinds are in `fields` and `conditions`; `choices` is what they offer
drafts      answers as a `change` to files
review      what the compiler says of that change, which `wording` puts in the form's terms
"""
