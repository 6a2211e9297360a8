"""Building a fleet's own drive cycle, after Roy and Morency, doi 10.1177/0361198120968829.

Driving travels as a *trace*: km/h at 1 Hz, with NaN wherever the record is broken. Every cycle
is made of stretches of a trace, starts and ends at rest, takes no step beyond the trace's
largest, and is measured after it is joined.
"""
