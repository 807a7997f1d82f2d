"""Other libraries' models. Treelite reads their trees; what it leaves out is gathered here."""
