"""Shows the graph, with its camera, minimap and breadcrumbs."""
