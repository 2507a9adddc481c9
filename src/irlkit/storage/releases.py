"""What the run folders of earlier releases do not record, so that they are still recognised."""

#: Settings of learners, with the values that those runs had.
ADDED_SETTINGS = {
    "state_only": True, "longest_burst": 16, "agreement_weight": 0.0, "agreement_pull": 0.0,
    "critic": "logistic", "weight_clip": 0.1, "gradient_penalty": 0.0,
    "cloning_share": 0.0, "cloning_weight": 0.5,
}  # fmt: skip
#: Fields of an experiment. Unset, they are no part of its identity, nor of its folder's name.
ADDED_FIELDS = ("learner", "expert", "rankings")
