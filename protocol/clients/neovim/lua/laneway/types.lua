---@meta
-- The members of protocol/openrpc.json that the plugin reads.

---@class laneway.Source
---@field path string
---@field line? integer

---@class laneway.Diagnostic
---@field severity 'error'|'warning'
---@field code string
---@field message string
---@field path? string
---@field line? integer

---@class laneway.TaskList
---@field root string
---@field tasks { id: string, title: string, done: boolean, source?: laneway.Source }[]
---@field diagnostics laneway.Diagnostic[]

---@class laneway.Usage
---@field inputTokens integer
---@field outputTokens integer
---@field costUsd? number

--- The protocol calls it `Action`.
---@class laneway.Offer
---@field method string
---@field params table<string, any>
---@field label string
---@field input? { name: string, required: boolean }

---@class laneway.Task
---@field id string
---@field title string
---@field state string
---@field attempts integer
---@field actions laneway.Offer[]
---@field reason? string
---@field question? string
---@field proposal? { commands: string[] }
---@field repo? string
---@field supersededBy? string[]
---@field source? laneway.Source
---@field findings? { severity: string, message: string }[]

---@class laneway.Suggestion
---@field id integer
---@field reason string
---@field add { id: string, title: string, prompt?: string, commands: string[] }[]
---@field supersede string[]

---@class laneway.Status
---@field run string
---@field root string
---@field state string
---@field reason? string
---@field goal? string
---@field seq integer
---@field actions laneway.Offer[]
---@field verified boolean
---@field integrated boolean
---@field usage? laneway.Usage
---@field tasks laneway.Task[]
---@field suggestions? laneway.Suggestion[]
---@field requests? string[]
---@field warnings? string[]

---@class laneway.Event
---@field type string
---@field task? string
---@field summary? string

---@class laneway.Output
---@field tasks string[]
---@field check? string
---@field text string

---@class laneway.Health
---@field findings { subject: string, severity?: 'error'|'warning', message: string, hint?: string }[]
