"""Tables as people and spreadsheets save them. Reading one needs pandas."""
