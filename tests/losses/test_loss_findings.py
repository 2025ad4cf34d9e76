"""The edits, other lines and notes of the causes in the loss and in the model."""

import pytest

from tests.engine.cases import program
from tests.engine.cells import run


def findings_of(name, *causes):
    found = run(program(name)).report.findings
    return [each for each in found if (each.cause in causes if causes else each.severity != "note")]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("policy_gradient_column_returns", "chosen[:, None] * gains"),
        ("actor_critic_advantage", "adv = R - values[:, 0]"),
        ("decoder_sigmoid_twice", "return dec(z)"),
        ("swapped_through_helper", "loss_of(y, net(X))"),
        ("decoder_losses_forgotten", "loss += tf.add_n(decoder.losses)"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in (
                ("squeezed_prediction_fit", "gap = t - p"),
                ("dot_product_scores_fit", "loss=keras.losses.BinaryCrossentropy(from_logits=True)"),
                ("reshaped_sigmoid_from_logits_fit", "from_logits=False"),
                ("generator_untold", "D(G(z, training=True))"),
                ("call_without_training_fit", "def call(self, x, training=None):"),
            )
        ),
    ],
)
def test_the_edit_changes_the_line_at_fault(name, code):
    [finding] = findings_of(name)
    [edit] = finding.edits
    assert code in edit.new
    assert finding.safety == "review"


def test_a_loss_object_shows_where_it_was_made():
    [finding] = findings_of("gan_critic_scores_as_probabilities")
    assert finding.related[0].location.code == "self.bce = keras.losses.BinaryCrossentropy()"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ok_kernel_mean_with_column_model", "loss-broadcast"),
        ("ok_pairs_from_helper", "loss-broadcast"),
        ("ok_learnt_soft_labels_and_expected_cost", "swapped-arguments"),
    ],
)
def test_what_may_be_a_choice_is_a_note(name, cause):
    assert [each.severity for each in findings_of(name, cause)] == ["note"]
