# cordon run --profile python --in . --out results -- \
#     sh -c 'python3 -m venv ~/venv && ~/venv/bin/pip install -r requirements.txt && ~/venv/bin/python main.py'
version: 1
name: python
threat:
  attacker_controls: the script, and the packages that it installs
  trusted_inputs: this machine's kernel and /usr, and your pip configuration
  sensitivity: internal
  worst_case: wrong outputs, or inputs leaked to the package index's logs
exclude: [.venv, __pycache__]
network:
  - {registry: pip, why: the script's dependencies}
env:
  - {name: PYTHONDONTWRITEBYTECODE, value: "1", why: byte code is no output}
  - {name: PYTHONUNBUFFERED, value: "1", why: a job that is stopped has still shown its output}
  - {name: PIP_NO_CACHE_DIR, value: "1", why: no cache outlives the job}
limits: {timeout: 15m, disk: 2G}
waive:
  - {check: pinned-image, why: jobs use the Python installed on this machine}
