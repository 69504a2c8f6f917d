"""The limits that decide what `fit`, `compare` and the ranking answer.

Sample sizes, and the inner settings of one estimate, stay beside the code that uses them.
"""

# Which scans and points count
SPARSE_SCAN = 0.25  # of the fullest scan's points
WHOLE_SCAN = 0.99  # of the next scan's length
NEAREST_M = 0.2  # nearer points are the housing, or too near for an origin to be a small correction

# Too little to tell
FEWEST_RING_POINTS = 8
FEWEST_FIRINGS = 16  # of the fullest ring, in a scan
FEWEST_GAPS = 15  # between a ring's returns, to show its step
FEWEST_SHOTS_A_LASER = 4  # with fewer, the channels number shots
FEWEST_SHOTS = 100  # of a solid-state scan
FEWEST_SWEEP_SHOTS = 300
FEWEST_PRISM_SHOTS = 500  # of a laser
FEWEST_PATCHES = 20  # in a band of distance; the median of fewer is too uncertain
FEWEST_TARGET_POINTS = 10

# Rings, and the rotor that turns them
RING_GAP_DEG = 0.04  # between two rings that are told apart by elevation
SAME_ELEVATION_DEG = 0.012
LABELLED_SHARE = 0.9  # of the points, that must lie in such rings
ONE_LENS_M = 0.008  # by which those rings' origins may differ
OFF_LENS_M = 0.03  # the most by which one laser's origin is taken to miss the lens
MAX_RING_SPREAD_DEG = 0.3
MAX_ORIGIN_M = 0.5
NO_ORIGIN_M = 5e-4  # a smaller one is the centre
ORIGIN_ERROR_M = 0.003  # an origin that is less certain than this, or costs its angle more than the next, is not seen
ANGLE_ERROR_DEG = 0.004
SAME_FIRING_DEG = 0.03
TOGETHER_NS = 100  # lasers that fire this close fire together
OFF_STEP = 0.3  # of a step: a gap that is further from a whole number of steps lies between two firings
ROUNDED_SHARE = 0.02  # of the gaps, that must be off by one count to show that an encoder rounds the azimuths
LONGEST_GAP = 8  # in steps; across a longer one, the count of firings is uncertain
FAR_OUT_DEG = 15  # from the turn, where a point's time is wrong
TIMELY_SHARE = 0.8  # of the points, that must not be far out
MOST_RIPPLE = 0.1  # of the speed
MAX_TURN_RESIDUAL_DEG = 1.0
SAME_SPEED = 0.004  # from firing to firing, and over the whole turn
OFF_WHOLE_TURNS = 0.2  # from scan to scan; more than a computer's stamps jitter
SMALLEST_GAP_DEG = 10  # in the returns, that may be the edge of a window
NO_SHARE = 0.002  # of the returns, that may always lie outside a window
DAMAGED_SHARES = (0.08, 0.35)  # the least and the most that a damaged packet may put there
SURE_SCANS = 3  # that rule out such damage
SAME_FRONT_DEG = 15
STEADY_TIMES = 1e-4  # by which the times that LaserScans state may vary, if they are the sensor's

# Whether a fit explains the points
EXPLAINED_SHARE = 0.9  # of a scan's returns
RING_SHARE = 0.7  # of one ring's
ON_RAY_DEG = 0.05
OFF_STEP_SHARE = 0.2  # real encoders jitter; of points at random, 40% would be off
MOST_ECHOES = 4  # for each ray
EVENS_OUT = 0.15  # of a step, within which three uneven gaps must add up to three steps
NEXT_FIRING_SHARE = 0.1  # of the returns, that must follow the one before by one step
SAME_SHOT_DEG = 0.04  # between two echoes
SAME_PATTERN_DEG = 0.3  # between two scans of a list of shots
STRAY_SHARE = 0.1  # of a solid-state scan's shots, that may be damaged
LISSAJOUS_MISS_DEG = 0.05  # beyond the noise
SWEEP_MISS_DEG = 2.5  # a real unit's mirror is a little tilted
PRISM_MISS_DEG = 0.5
PRISM_DOUBT_DEG = 0.4  # the most for a fit, where the recording has no returns
PRISM_UNUSABLE_DEG = 30  # the same, for comparing the spins

# Whether `compare` accepts a profile
TOLERANCE_DEG = 0.1
RATE_TOLERANCE = 0.01
STEP_TOLERANCE = 0.002
SPIN_TOLERANCE = 0.02  # real motors are not held as exactly as a scan rate
TIME_TOLERANCE_NS = 1500  # packets are stamped in whole microseconds
OTHER_ORDER_SHARE = 0.1  # of a scan's time, by which a grid's shots may be off where a packet has one time
ORIGIN_TOLERANCE_M = 0.005
CLEARLY_BETTER = 3  # a named fault must leave this many times less unexplained than another unit would
OTHER_TURNS_SHARE = 0.1  # of the lasers, that may sit out other firings
SAME_MODEL_DEG = 1.0  # the most that a unit's elevations stray from its model's, on average
SAME_MODEL_SHARE = 0.02  # of a wide field, if that is more: a real OS0's lasers all lie 1.3° higher
FIELD_MARGIN_DEG = 3
OUTSIDE_SHARE = 0.15  # of the returns, that may lie beyond that margin

# Whether the ranking rules a sensor out
UNIT_STRAY_DEG = 0.6  # the most that a unit's elevations stray from its model's, beside a shift that all share
UNIT_STRAY_SHARE = 0.01  # of a wide field: two real OS0s differ by 0.62°
UNIT_TURNS_SHARE = 0.25  # of the lasers, that may sit out other firings
PLANE_STRAY_DEG = 2  # a LaserScan is level, however its lidar's beam is tilted
OFFSET_STRAY_DEG = 1.5
PACE_TOLERANCE = 0.003  # where each firing has a time
PLANAR_PACE_TOLERANCE = 0.03  # a small planar scanner's pace is only roughly the one that its maker states
MOTOR_TOLERANCE = 0.04  # beyond a spec's rates
OTHER_RATE = 2.1  # where a spec states no limits, a motor may run this much faster or slower
TIE_COST = 6  # with the next, a rival stays in the tie unless its beams stray about twice as far
TIE_COST_A_RING = 0.5

# Range noise and flat targets
LEAST_NOISE_M = 1e-4  # less is rounding
MOST_SCATTER_M = 0.15  # of a flat patch
STEP_LIKE = 1.4  # Durbin and Watson's statistic is 2 for noise, and falls towards 0 for an edge or a bend
OUTLIER = 2.8  # standard deviations; of 16 normal residuals, one lies further out about once in 200 patches
WEAK_ENOUGH = 0.15  # of the rated range; stronger echoes say too little about the far noise
REALISTIC = 1.5  # the factor within which a prediction counts as right
CLOSE_M = (1, 10)  # where patches show irregularities; nearer ones are in the blind zone, and further ones too large
MOST_OFFSET_M = 0.08  # between neighbouring rings; more is a step in the surface
FEWEST_RING_PATCHES = 4  # that show how one ring differs from its neighbours
FEWEST_RINGS = 4  # that show how much rings differ
LEAST_SCATTER = 1e-3  # of intensities; less is none
ON_GRID_SHARE = 0.9  # of the changes in range, that must be whole steps
ON_TARGET_M = 0.3
LEAST_GROWTH = 0.1  # of the way from the near noise to the far, that targets must span to tell the two apart
