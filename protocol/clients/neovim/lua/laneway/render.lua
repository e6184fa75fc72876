-- Results as rows.

local M = {}

local GROUPS = {
  running = 'LanewayBusy',
  reviewing = 'LanewayBusy',
  queued = 'LanewayBusy',
  conflicted = 'LanewayBusy',
  approval = 'LanewayAttention',
  asking = 'LanewayAttention',
  blocked = 'LanewayAttention',
  interrupted = 'LanewayAttention',
  paused = 'LanewayAttention',
  stopped = 'LanewayAttention',
  warning = 'LanewayAttention',
  completed = 'LanewayGood',
  done = 'LanewayGood',
  landed = 'LanewayGood',
  error = 'LanewayBad',
  failed = 'LanewayBad',
}
local STATE_WIDTH = #'interrupted'
local INDENT = (' '):rep(STATE_WIDTH + 2)

---@param cells { [1]: string, [2]: string? }[] Each has its text, and perhaps a highlight group.
---@param subject? laneway.Subject
---@return laneway.Row
local function row(cells, subject)
  local text, highlights = '', {}
  for index, cell in ipairs(cells) do
    local from = index == 1 and 0 or #text + 2
    text = (index == 1 and '' or text .. '  ') .. cell[1]:gsub('%c', ' ')
    highlights[#highlights + 1] = cell[2] and { group = cell[2], from = from, to = #text }
  end
  return { text = text, highlights = highlights, subject = subject }
end

---@param text string
---@param width integer
local function padded(text, width)
  return text .. (' '):rep(width - vim.api.nvim_strwidth(text))
end

---@param state string
local function state_cell(state)
  return { padded(state, STATE_WIDTH), GROUPS[state] or 'LanewayQuiet' }
end

---@param rows laneway.Row[]
---@param text? string
---@param group string
---@param subject? laneway.Subject
local function add_note(rows, text, group, subject)
  for line in (text or ''):gmatch('[^\n]+') do
    rows[#rows + 1] = row({ { (subject and INDENT or '') .. line, group } }, subject)
  end
end

---@param rows laneway.Row[]
---@param commands string[]
---@param subject laneway.Subject
local function add_commands(rows, commands, subject)
  for _, command in ipairs(commands) do
    add_note(rows, '  $ ' .. command:gsub('\n', '\n  > '), 'LanewayAttention', subject)
  end
end

---@param rows laneway.Row[]
---@param root string
---@param tasks laneway.Task[]
local function add_tasks(rows, root, tasks)
  local width = vim.iter(tasks):fold(0, function(widest, task)
    return math.min(math.max(widest, #task.id), 40)
  end)
  rows[#rows + 1] = row({})
  for _, task in ipairs(tasks) do
    local source = task.source and { path = M.absolute(root, task.source.path), line = task.source.line }
    local subject = { task = task.id, source = source }
    local cells = { state_cell(task.state), { padded(task.id, width) }, { task.title } }
    cells[#cells + 1] = task.repo and { 'in ' .. task.repo, 'LanewayQuiet' }
    cells[#cells + 1] = task.supersededBy
      and { 'replaced by ' .. table.concat(task.supersededBy, ', '), 'LanewayQuiet' }
    cells[#cells + 1] = task.attempts > 1 and { task.attempts .. ' attempts', 'LanewayQuiet' } or nil
    rows[#rows + 1] = row(cells, subject)
    add_note(rows, task.question or task.reason, task.question and 'LanewayAttention' or 'LanewayQuiet', subject)
    add_commands(rows, task.proposal and task.proposal.commands or {}, subject)
    for _, finding in ipairs(task.findings or {}) do
      add_note(rows, ('[%s] %s'):format(finding.severity, finding.message), 'LanewayQuiet', subject)
    end
  end
end

---@param rows laneway.Row[]
---@param suggestion laneway.Suggestion
local function add_suggestion(rows, suggestion)
  local subject = { suggestion = suggestion.id }
  rows[#rows + 1] = row({})
  rows[#rows + 1] = row({ { padded('suggestion', STATE_WIDTH), 'LanewayAttention' }, { suggestion.reason } }, subject)
  for _, task in ipairs(suggestion.add) do
    add_note(rows, ('+ %s  %s'):format(task.id, task.title), 'LanewayGood', subject)
    add_commands(rows, task.commands, subject)
    add_note(rows, task.prompt and (task.prompt:gsub('[^\n]+', '  │ %0')), 'LanewayQuiet', subject)
  end
  for _, id in ipairs(suggestion.supersede) do
    add_note(rows, '- ' .. id, 'LanewayBad', subject)
  end
end

---@param status laneway.Status
---@return laneway.Row
local function heading(status)
  local landed = vim.tbl_filter(function(task)
    return task.state == 'landed'
  end, status.tasks)
  local cells = {
    { 'Run ' .. status.run, 'LanewayHeading' },
    { status.state, GROUPS[status.state] },
    { ('%d/%d landed'):format(#landed, #status.tasks) },
  }
  local usage = status.usage
  if usage then
    local tokens = usage.inputTokens + usage.outputTokens
    cells[#cells + 1] = { usage.costUsd and ('$%.2f'):format(usage.costUsd) or ('%d tokens'):format(tokens) }
  end
  cells[#cells + 1] = not status.verified and { 'unverified', 'LanewayAttention' } or nil
  cells[#cells + 1] = status.integrated and { 'integrated', 'LanewayGood' } or nil
  return row(cells)
end

---@param root string
---@param path string
---@return string
function M.absolute(root, path)
  return vim.fn.isabsolutepath(path) == 1 and path or vim.fs.joinpath(root, path)
end

---@param status laneway.Status
---@return laneway.Row[]
function M.status(status)
  local rows = { heading(status) }
  add_note(rows, status.goal, 'LanewayQuiet')
  add_note(rows, status.reason, 'LanewayAttention')
  add_note(rows, table.concat(status.warnings or {}, '\n'), 'LanewayAttention')
  add_note(rows, table.concat(status.requests or {}, '\n'), 'LanewayQuiet')
  add_tasks(rows, status.root, status.tasks)
  for _, suggestion in ipairs(status.suggestions or {}) do
    add_suggestion(rows, suggestion)
  end
  return rows
end

---@param plan laneway.TaskList
---@return laneway.Row[]
function M.plan(plan)
  local rows = { row({ { 'No run yet', 'LanewayHeading' }, { 'R runs the plan, g? shows help', 'LanewayQuiet' } }) }
  for _, diagnostic in ipairs(plan.diagnostics) do
    add_note(rows, diagnostic.message, GROUPS[diagnostic.severity])
  end
  local tasks = vim.tbl_map(function(task)
    return vim.tbl_extend('force', task, { state = task.done and 'done' or 'open', attempts = 0 })
  end, plan.tasks)
  add_tasks(rows, plan.root, tasks)
  return rows
end

---@param text string
---@return laneway.Row[]
function M.text(text)
  return vim.tbl_map(function(line)
    return { text = line }
  end, vim.split(text, '\n', { plain = true, trimempty = true }))
end

return M
