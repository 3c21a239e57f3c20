# With GEMINI_API_KEY exported: cordon run --project . --profile gemini -- gemini
version: 1
name: gemini
threat:
  attacker_controls: the model's answers, and any text in the project that steers it
  trusted_inputs: this machine's kernel and /usr, and Google with the project's contents
  sensitivity: internal
  worst_case: harmful edits to review, the project sent to Google, and the key's credit spent
network:
  - {host: generativelanguage.googleapis.com, port: 443, paths: [/v1beta/models], why: the model}
secrets:
  - name: GEMINI_API_KEY
    host: generativelanguage.googleapis.com
    header: X-Goog-Api-Key
    why: the model's key
home:
  # Each job has a new home folder, so it would be asked every time how to sign in, and whether to
  # trust the project. The rest would call hosts that are not granted.
  - path: .gemini/settings.json
    text: |
      {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false}
      }
limits: {timeout: 8h, output: 1G}
waive:
  - {check: pinned-image, why: jobs use the tools installed on this machine}
