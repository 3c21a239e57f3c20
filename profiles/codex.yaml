# With OPENAI_API_KEY exported: cordon run --project . --profile codex -- codex
version: 1
name: codex
threat:
  attacker_controls: the model's answers, and any text in the project that steers it
  trusted_inputs: this machine's kernel and /usr, and OpenAI with the project's contents
  sensitivity: internal
  worst_case: harmful edits to review, the project sent to OpenAI, and the key's credit spent
network:
  - {host: api.openai.com, port: 443, paths: [/v1/responses, /v1/models], why: the model}
secrets:
  - {name: OPENAI_API_KEY, host: api.openai.com, header: Authorization, why: the model's key}
home:
  - path: .codex/config.toml
    text: |
      # Codex's own sandbox needs namespaces, which a job cannot make.
      sandbox_mode = "danger-full-access"
      # The same host as the built-in provider's, but with no sign-in.
      model_provider = "openai-by-key"
      # The rest would call hosts that are not granted.
      check_for_update_on_startup = false
      analytics.enabled = false
      features = { plugins = false, apps = false, api_key_model_discovery = false }

      [model_providers.openai-by-key]
      name = "OpenAI"
      base_url = "https://api.openai.com/v1"
      env_key = "OPENAI_API_KEY"
      wire_api = "responses"
limits: {timeout: 8h, output: 1G}
waive:
  - {check: pinned-image, why: jobs use the tools installed on this machine}
