# The neighbours of a conjunction. Each move changes a rule in place, and says whether the result is one.
from libc.stdint cimport int16_t, uint8_t, uint32_t, uint64_t

from treecore.cpu cimport leading_zeros
from treecore.draws cimport draw_below
from treecore.linked.rules cimport (
    AMONG, BETWEEN, GAP_CODE, MOST_CONDITIONS, MOST_LEVELS, NOT_AMONG, Condition, Rule,
)


cdef enum:
    TYPICAL_CODES = 256


cdef struct Dice:
    uint64_t seed, position


cdef struct Choices:
    # What conditions on one column may test.
    int16_t column
    int16_t n_cuts
    bint category
    const uint8_t* typical  # TYPICAL_CODES codes to draw from, the common ones more often


cdef inline int roll(Dice* dice, uint32_t sides) noexcept nogil:
    dice.position += 1
    return draw_below(dice.seed, dice.position, sides)


cdef inline int stride(Dice* dice, int n_cuts) noexcept nogil:
    """A number of bins, from one to about half of them, with every scale as likely as any other."""
    return 1 + roll(dice, 1 << roll(dice, 64 - leading_zeros(n_cuts | 1)))


cdef inline bint drop(Rule* rule, int place) noexcept nogil:
    cdef int i
    rule.n_conditions -= 1
    rule.conditions[place] = rule.conditions[rule.n_conditions]
    rule.conditions[rule.n_conditions].column = rule.conditions[rule.n_conditions].test = 0
    for i in range(MOST_LEVELS):
        rule.conditions[rule.n_conditions].codes[i] = 0
    return True


cdef inline bint bound(Condition* test, int low, int high, int n_cuts) noexcept nogil:
    low, high = max(low, 0), min(high, n_cuts)
    cdef bint changed = low != test.codes[0] or high != test.codes[1]
    test.codes[0], test.codes[1] = low, high
    return changed and low <= high and high - low < n_cuts


cdef inline bint add(Rule* rule, const Choices* choices, Dice* dice) noexcept nogil:
    """A new condition, in place of any other on its column."""
    cdef int i, code = choices.typical[roll(dice, TYPICAL_CODES)], shape = roll(dice, 8)
    for i in range(rule.n_conditions):
        if rule.conditions[i].column == choices.column:
            drop(rule, i)
            break
    if rule.n_conditions == MOST_CONDITIONS:
        return False
    cdef Condition* test = &rule.conditions[rule.n_conditions]
    rule.n_conditions += 1
    test.column, test.test = choices.column, BETWEEN
    if code >= GAP_CODE:
        test.codes[0] = test.codes[1] = code
        return True
    if choices.category:
        test.test = NOT_AMONG if shape < 2 and choices.n_cuts > 2 else AMONG
        for i in range(MOST_LEVELS):
            test.codes[i] = code
        return True
    test.codes[1] = -1
    if shape == 0:
        return bound(test, 0, min(code, choices.n_cuts - 1), choices.n_cuts)
    if shape == 1:
        return bound(test, max(code, 1), choices.n_cuts, choices.n_cuts)
    i = stride(dice, choices.n_cuts)
    return bound(test, code - i // 2, code + (i - 1) // 2, choices.n_cuts)


cdef inline bint adjust(Condition* test, const Choices* by_column, int way, Dice* dice) noexcept nogil:
    """Way 0 or 1 lowers or raises an interval's low end, and 2 or 3 its high end. A set changes one level."""
    cdef const Choices* choices = by_column + test.column
    if test.test != BETWEEN:
        return toggle(test, choices.typical[roll(dice, TYPICAL_CODES)])
    if test.codes[0] >= GAP_CODE:
        return False
    cdef int step = stride(dice, choices.n_cuts) * (1 if way & 1 else -1)
    return bound(test, test.codes[0] + step * (way < 2), test.codes[1] + step * (way >= 2), choices.n_cuts)


cdef inline bint toggle(Condition* test, int code) noexcept nogil:
    """Members are ascending, and the last fills the spare places, so a set has one spelling."""
    cdef int16_t members[MOST_LEVELS]
    cdef int i, member, size = 0
    cdef bint wanted
    for member in range(min(code, test.codes[0]), max(code, test.codes[MOST_LEVELS - 1]) + 1):
        wanted = False
        for i in range(MOST_LEVELS):
            wanted |= test.codes[i] == member
        if wanted != (member == code):
            if size == MOST_LEVELS or member >= GAP_CODE:
                return False
            for i in range(size, MOST_LEVELS):
                members[i] = member
            size += 1
    if size:
        test.codes = members
    return size > 0
