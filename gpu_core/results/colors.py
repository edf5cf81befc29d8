"""Labels' colours, which a layout's picture and the map share. They suit light and dark pages."""

COLORS = (
    *("#4269d0", "#efb118", "#ff725c", "#6cc5b0", "#3ca951", "#ff8ab7", "#a463f2", "#97bbf5"),
    *("#9c6b4e", "#c2255c", "#b3b520", "#1fa2c9", "#e07b00", "#97d98b", "#c7b0e3", "#12806a"),
    *("#d63bc4", "#c9a384", "#6d7f1f", "#7a4fa0"),
)
"""For the commonest labels of a `labels` dataset, in that order."""
