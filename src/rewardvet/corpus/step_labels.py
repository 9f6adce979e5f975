"""The labels that number steps, such as "Step 2:", "### Step 2" and "2."."""

import re

NAMED_STEP = r"(?:#{1,6} ?)?(?:\*\*)?step ?(?P<named>\d{1,6})"
LABEL = re.compile(
    rf"{NAMED_STEP}(?:\*\*)?[:.)]?(?:\*\*)?(?:\s+|$)"
    r"|(?:#{1,6} )?(?:\*\*)?(?P<bare>\d{1,3})[.)][ \t]+",
    re.IGNORECASE,
)
