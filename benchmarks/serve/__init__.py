"""How fast the API answers, and what that costs the tracker."""
