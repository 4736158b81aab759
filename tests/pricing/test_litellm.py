from tokenbook.pricing.litellm import extract


def lines(name="xai/new", **fields):
    model = {
        "litellm_provider": "xai",
        "mode": "chat",
        "input_cost_per_token": 2e-6,
        "output_cost_per_token": 1e-5,
    }
    return extract({name: model | fields}).splitlines()[1:]


def test_rates_tiers_fees_and_limits_are_extracted():
    assert lines(
        input_cost_per_token_above_200k_tokens=4e-6,
        input_cost_per_token_flex=1e-6,
        output_cost_per_token_flex=5e-6,
        search_context_cost_per_query={"search_context_size_medium": 0.005},
        max_output_tokens=8000,
    ) == [
        "x-ai/new\t,8000\tinput_mtok=2,200000:4 output_mtok=10 web_searches_kcount=5"
        "\ttier=flex input_mtok=1 output_mtok=5"
    ]


def test_resellers_placeholders_and_other_kinds_of_model_are_left_out():
    assert (
        lines(litellm_provider="a-reseller") == lines(input_cost_per_token=0) == lines(mode="embedding") == []
    )
