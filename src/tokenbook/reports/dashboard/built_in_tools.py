"""The tools that agents come with. Nothing in a name tells one of these from a tool of the user's own."""

_BY_AGENT = {
    "Claude Code": """
        Agent AskUserQuestion Bash BashOutput Edit EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Glob
        Grep KillShell LS LSP MultiEdit NotebookEdit NotebookRead PowerShell Read SendMessage Skill
        SlashCommand Task TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoRead TodoWrite
        ToolSearch WebFetch WebSearch Write
    """,
    "Codex": """
        apply_patch close_agent exec exec_command grep_files list_dir local_shell read_file request_user_input
        send_input shell shell_command spawn_agent tool_search update_plan view_image wait wait_agent
        web_search write_stdin
    """,
    "Gemini CLI and Qwen Code": """
        google_web_search grep_search list_directory read_many_files replace run_shell_command save_memory
        search_file_content todo_write web_fetch write_file write_todos
    """,
    "OpenCode and pi": "codesearch find list patch question",
    "Copilot": """
        create create_file file_search get_errors replace_string_in_file report_intent run_in_terminal
        semantic_search str_replace_editor view
    """,
    "Cline and its forks": """
        apply_diff ask_followup_question attempt_completion browser_action execute_command list_files new_task
        replace_in_file search_files update_todo_list use_mcp_tool write_to_file
    """,
}
BUILT_IN_TOOLS = frozenset(" ".join(_BY_AGENT.values()).lower().split())
