"""The methods of the two papers, as published."""
