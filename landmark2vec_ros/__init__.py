"""Map radio and visual landmarks without a survey, and localize a robot against them."""
