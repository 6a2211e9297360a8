"""Commands, in the form that `drivenorm.commands` describes."""
