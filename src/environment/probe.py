"""Prints where this interpreter keeps its packages and scripts, as one line of JSON."""

import json
import os
import site
import sys
import sysconfig

sites = [*site.getsitepackages(), site.getusersitepackages()]
scripts = {sysconfig.get_path("scripts"), os.path.join(sys.prefix, "bin")}
if site.ENABLE_USER_SITE:
    scripts.add(os.path.join(site.getuserbase(), "bin"))
layout = sysconfig.get_path("purelib", "posix_prefix", {"base": "/root"})
found = {
    "base_interpreter": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "version": ".".join(str(number) for number in sys.version_info[:3]),
    "prefix": sys.prefix,
    "site_layout": os.path.relpath(layout, "/root"),
    "site_folders": [folder for folder in sys.path if folder in sites],
    "script_folders": sorted(scripts),
}
print(json.dumps(found))
