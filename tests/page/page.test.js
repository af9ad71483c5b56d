// One browser serves them all, since it takes longer to start than any test does.

import "./findings.js";
import "./waterfall.js";
import "./axis.js";
import "./flame.js";
import "./others.js";
